import type { JsonObject } from '../../../../util/json.js';
import type { Schema } from '../rules/defaults.js';
import type { Rejection } from '../rules/describe.js';
import type { Edit } from '../rules/edit.js';
import type { GatewayKind, Holdings } from '../rules/objects.js';

/** What an endpoint held at one moment. It holds secret values. */
export interface Reading {
  held: Holdings;
  /** A standalone instance's whole document. */
  document?: JsonObject;
  /** A standalone instance that has been sent nothing since it started. */
  isBlank?: boolean;
}

export interface Selection {
  /** The routes, services and upstreams whose names begin with one of these. */
  names: string[];
  ids: { kind: GatewayKind; id: string }[];
  /** The kinds to list whole. */
  kinds?: GatewayKind[];
}

/** One admin endpoint, with no way to write to it. A failure throws a `GatewayFault`. */
export interface GatewayReader {
  readonly address: string;
  /** Sends one cheap request, with a short timeout. */
  probe(): Promise<{ isBlank: boolean }>;
  /** Reads everything, or at least what is selected. */
  read(selection?: Selection): Promise<Reading>;
  /** A plugin's schema, if the gateway gives it. */
  schema(name: string): Promise<Schema | undefined>;
}

export interface Commit {
  done: Edit[];
  /** The gateway refused these for their content. Edits in none of these lists were not tried, and should be sent again. */
  rejected: Rejection[];
  /** These failed for a reason that may pass, and did not stop the others. */
  failed: Rejection[];
}

/** The two modes differ only in this. */
export interface GatewayEndpoint extends GatewayReader {
  /** @param startedAt A time before the edits' inputs were read, so that a late attempt loses to a newer one. */
  commit(edits: readonly Edit[], reading: Reading, startedAt: number): Promise<Commit>;
}
