import type { Problem } from '../../../../engine/rules/fault.js';
import type { JsonObject } from '../../../../engine/rules/json.js';
import type { KubeObject } from '../../../../engine/rules/kubernetes/object.js';
import type { Resource } from '../../../../engine/rules/kubernetes/resource.js';
import type { BackendRef } from './backend.js';
import type { Correction, CorrectionName } from './corrections.js';

// What a route source makes of an owner.

/** One path's three objects, without the ID that joins them: that depends on what a gateway already holds. */
export interface Slot {
  name: string;
  backend: BackendRef;
  upstream: JsonObject;
  service: JsonObject;
  route: JsonObject;
  corrections: Correction[];
}

export interface Routes {
  slots: Slot[];
  /** False when the routes lack something that was asked for. Then only their nodes may be used. */
  isPublishable: boolean;
  problems: Problem[];
  /** Where each plugin was asked for, by its name. */
  pluginSources: ReadonlyMap<string, string>;
}

export interface KeyPair {
  cert: string;
  key: string;
  dnsNames: string[];
}

/** One certificate that an owner asks for. It has a key pair or a problem. */
export interface Certificate {
  /** What its ID is made from. */
  name: string;
  field: string;
  /** Empty when the entry lists no host and its Secret cannot be read. */
  snis: string[];
  pair?: KeyPair;
  problem?: Problem;
}

export interface StatusChange {
  resource: Resource;
  object: KubeObject;
  before?: object;
  status: object;
  correction?: CorrectionName;
}
