// The keys of a gateway run's scope. Workflows import this, so it imports nothing.

/** Everything about one Ingress. */
export const ingressKey = (ingress: string): string => `ingress:${ingress}`;
/** The same, when the Ingress's own run waits for the verdict and so needs no waking for a fault. */
export const verdictKey = (ingress: string): string => `verdict:${ingress}`;
/** Only the upstreams of one Ingress. */
export const nodesKey = (ingress: string): string => `nodes:${ingress}`;
/** The same for every Ingress in front of one Service, when they are too many to name. */
export const backendKey = (service: string): string => `backend:${service}`;
/** Beside those two: a Service's EndpointSlices, since a list by label costs as much as the namespace is large. */
export const slicesKey = (service: string, names: string[]): string => `slices:${[service, ...names].join(',')}`;
/** An admin endpoint that needs everything, such as a standalone instance that has restarted. */
export const behindKey = (address: string): string => `behind:${address}`;
/** What belongs to no Ingress: global plugins, leftovers, the policies' statuses. */
export const PROXY_KEY = 'proxy';

/** Past this many objects, one list of their kind is cheaper than a request for each. */
export const MOST_SINGLE_READS = 50;

export interface GatewayScope {
  everything: boolean;
  /** Whether it holds more than nodes and endpoints. */
  isWide: boolean;
  ingresses: string[];
  awaited: string[];
  nodes: string[];
  backends: string[];
  /** Each is a Service's `namespace/name`, and then names of its EndpointSlices. */
  slices: string[][];
  behind: string[];
}

export function isNodesKey(key: string): boolean {
  return /^(?:nodes|backend|slices):/.test(key);
}

/** A key of no known form, which only a person would send, is read as an Ingress's `namespace/name`. */
export function readScope({ everything, keys }: { everything: boolean; keys: string[] }): GatewayScope {
  const under = (prefix: string) => keys.filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const awaited = under('verdict:');
  const bare = keys.filter((key) => !key.includes(':') && key !== PROXY_KEY);
  const ingresses = [...new Set([...under('ingress:'), ...awaited, ...bare])];
  return {
    everything,
    isWide: everything || ingresses.length > 0 || keys.includes(PROXY_KEY),
    ingresses,
    awaited,
    nodes: under('nodes:'),
    backends: under('backend:'),
    slices: under('slices:').map((names) => names.split(',')),
    behind: under('behind:'),
  };
}
