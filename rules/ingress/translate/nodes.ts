import type { Problem } from '../../engine/fault.js';
import type { JsonObject } from '../../json.js';
import { keyOf } from '../../kubernetes/ref.js';
import { compareText, quote } from '../../text.js';
import type { Cluster } from '../cluster.js';
import type { Correction } from '../../gateway/corrections.js';
import { backendNamespaceOf } from '../references.js';
import type { EndpointSlice, Ingress } from '../resources.js';
import { badAnnotation } from './annotations.js';
import type { Path } from './paths.js';

/** Where a path's requests go. A Service that is missing, or has nothing ready, has no nodes and is no problem. */
export interface Backend {
  /** The Service's `namespace/name`. */
  service: string;
  port?: { name?: string; appProtocol?: string };
  nodes: JsonObject[];
  problem?: Problem;
  correction?: Correction;
}

export function backendOf(ingress: Ingress, { backend, field }: Path, cluster: Cluster): Backend {
  const namespace = backendNamespaceOf(ingress) ?? '';
  const service = keyOf({ namespace, name: backend.name });
  const spec = cluster.services.get(service)?.spec;
  const { name, number } = backend.port ?? {};
  const port = spec?.ports?.find((candidate) => (number ? candidate.port === number : candidate.name === name));

  const resolve = (): Backend => {
    if (spec?.type === 'ExternalName') {
      const at = (externalPort: number) => [node(spec.externalName ?? '', externalPort)];
      if (port || !number || number === 80) return { service, port, nodes: at(port?.port ?? 80) };
      const correction: Correction = { name: 'ExternalNamePort', kind: 'upstreams', theirs: { nodes: at(80) } };
      return { service, nodes: at(number), correction };
    }
    if (port) return { service, port, nodes: readyNodes(cluster.slices.get(service) ?? [], port.name ?? '') };
    if (!spec) return { service, nodes: [] };
    const message = `${field}: Service ${service} has no port ${number ?? quote(name ?? '')}`;
    const fix = 'Name a port that the Service has, or add the port to it.';
    return { service, nodes: [], problem: { reason: 'ServicePortMissing', message, fix } };
  };

  if (namespace === ingress.metadata.namespace || (cluster.settings.backendNamespaces?.includes(namespace) ?? true)) {
    return resolve();
  }
  const fix = "Use a Service in the Ingress's own namespace, or add that namespace to --ingress-backend-namespaces.";
  return {
    service,
    port,
    nodes: [],
    problem: badAnnotation('svc-namespace', `names ${quote(namespace)}, which is not an allowed namespace`, fix),
    correction: { name: 'BackendNamespace', kind: 'upstreams', theirs: { nodes: resolve().nodes } },
  };
}

/** An IPv6 address needs brackets, in a node as in a URL. */
export function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}

function node(host: string, port: number): JsonObject {
  return { host: bracketed(host), port, weight: 1 };
}

function readyNodes(slices: readonly EndpointSlice[], portName: string): JsonObject[] {
  const nodes = new Map<string, JsonObject>();
  for (const { ports, endpoints } of slices) {
    const addresses = endpoints?.flatMap(({ conditions, addresses }) => (conditions?.ready === false ? [] : addresses));
    for (const { name, port } of ports ?? []) {
      if (!port || (name ?? portName) !== portName) continue;
      for (const address of addresses ?? []) nodes.set(`${address} ${port}`, node(address, port));
    }
  }
  return [...nodes].sort(([left], [right]) => compareText(left, right)).map(([, ready]) => ready);
}
