// The keys of a gateway run's scope. Workflows import this, so it imports nothing.

/** Everything about one owner. */
export const changedKey = (owner: string): string => `owner:${owner}`;
/** The same, when the owner's own run waits for the verdict and so need not be woken for a fault. */
export const verdictKey = (owner: string): string => `verdict:${owner}`;
/** An admin endpoint that has missed a write, and needs everything once it answers. */
export const behindKey = (address: string): string => `behind:${address}`;
/** What belongs to no owner, and only a list of the gateway shows: global plugins, leftovers, held deletions. */
export const PROXY_KEY = 'proxy';
/** The statuses of policies and plugin configs. */
export const POLICIES_KEY = 'policies';

/** What the wakes of a gateway's run have asked for. */
export interface GatewayRequests {
  everything: boolean;
  proxy: boolean;
  policies: boolean;
  owners: string[];
  /** The key that each waiting owner asked under. */
  awaited: Map<string, string>;
  behind: string[];
}

/** Only a person would send a key of no known form, so it is read as an owner's. */
export function requestsIn({ everything, keys }: { everything: boolean; keys: string[] }): GatewayRequests {
  const under = (prefix: string) => keys.filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const awaited = new Map(under('verdict:').map((owner) => [withKind(owner), verdictKey(owner)]));
  const bare = keys.filter((key) => !key.includes(':') && key !== PROXY_KEY && key !== POLICIES_KEY);
  const changed = [...under('owner:'), ...under('ingress:'), ...bare].map(withKind);
  return {
    everything,
    proxy: keys.includes(PROXY_KEY),
    policies: keys.includes(POLICIES_KEY),
    owners: [...new Set([...changed, ...awaited.keys()])],
    awaited,
    behind: under('behind:'),
  };
}

/** People, and the histories of format 1, name an Ingress by its `namespace/name` alone. */
export function withKind(owner: string): string {
  return owner.split('/').length < 3 ? `Ingress/${owner}` : owner;
}
