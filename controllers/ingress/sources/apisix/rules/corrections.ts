import type { Correction, CorrectionName } from '../../../gateway/rules/corrections.js';
import { type GatewayKind, ROUTING_KINDS } from '../../../gateway/rules/objects.js';

/** For what the Go controller refuses, or sends and has refused, so that the gateway may lack any of its objects. */
export function unwritten(name: CorrectionName, kinds: readonly GatewayKind[] = ROUTING_KINDS): Correction[] {
  return kinds.map((kind) => ({ name, kind }));
}

/** For fields whose old values cannot be worked out from the manifests. */
export function rewritten(name: CorrectionName, kind: GatewayKind, ...fields: string[]): Correction {
  return { name, kind, theirs: {}, settles: fields };
}

/** The Go controller skips a backend that we use, or the reverse, so another one may have been the rule's first. */
export function otherBackends(name: CorrectionName): Correction[] {
  const upstreamFields = ['labels', 'nodes', 'scheme', 'type', 'hash_on', 'key', 'retries', 'timeout', 'checks', 'tls'];
  const hostFields = ['pass_host', 'upstream_host', 'discovery_type', 'service_name', 'discovery_args'];
  return [
    ...unwritten(name),
    rewritten(name, 'upstreams', ...upstreamFields, ...hostFields),
    rewritten(name, 'services', 'plugins'),
    rewritten(name, 'routes', 'enable_websocket'),
  ];
}
