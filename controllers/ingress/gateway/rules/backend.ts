import { isObject, type Json, type JsonObject } from '../../../../engine/rules/json.js';
import { textOf } from './objects.js';

/**
 * Says which Service's port an upstream's nodes come from. A route can outlive the manifest that it was made from, and
 * must then go on following that backend, and no other that a later, unpublished edit may name.
 */
const BACKEND_LABEL = 'evenkeel.dev/backend';

export interface BackendRef {
  /** The Service's `namespace/name`. */
  service: string;
  port: { name?: string; number?: number };
}

/** The backends that one owner's routes may use. */
export interface Backends {
  /** Nothing means that the nodes stay as they are. */
  nodesOf(backend: BackendRef): JsonObject[] | undefined;
  /** The backend that has these nodes, for an upstream that has no label. */
  identify(nodes: Json | undefined, likely?: BackendRef): BackendRef | undefined;
  /** Whether it is another namespace's, which does not allow this owner. */
  isRefused(backend: BackendRef): boolean;
}

/** A pause freezes an owner's nodes, but must not let it keep pods that their own namespace has taken back. */
export function whilePaused(backends: Backends): Backends {
  return {
    ...backends,
    nodesOf: (backend) => (backends.isRefused(backend) ? [] : undefined),
    identify: () => undefined,
  };
}

export function labelledBackend({ labels }: JsonObject): BackendRef | undefined {
  const label = isObject(labels) ? textOf(labels[BACKEND_LABEL]) : '';
  const [, service, isNamed, port = ''] = /^([^/:]+\/[^/:]+):(name=)?([^/:=]+)$/.exec(label) ?? [];
  if (service === undefined) return undefined;
  return { service, port: isNamed ? { name: port } : { number: Number(port) } };
}

/** A backend that no Service could be is left out, since the gateway would refuse its label. */
export function withBackend(upstream: JsonObject, { service, port }: BackendRef): JsonObject {
  const label = `${service}:${port.number ?? `name=${port.name ?? ''}`}`;
  if (!/^[\w./:=-]{1,256}$/.test(label)) return upstream;
  return { ...upstream, labels: { ...(isObject(upstream.labels) && upstream.labels), [BACKEND_LABEL]: label } };
}
