import { isShared } from './links.js';
import { type GatewayKind, type Holdings, objectsIn, type RouteKind } from './objects.js';
import { holdingsByOwner, type Ownership } from './ownership.js';

/** Finds the objects that an owner falls back on. A standalone instance loses them on restart, but a peer may not. */
export class LastGood {
  /** Worked out on first use, since most decisions need no copy. */
  #ownedByPeers: Map<string, Holdings>[] | undefined;

  constructor(
    private readonly held: Holdings,
    private readonly peers: readonly Holdings[],
    private readonly ownership: Ownership,
  ) {}

  /** `own` if it has objects of this kind, or else a peer's, provided that none would overwrite someone else's. */
  find(kind: RouteKind | 'ssls' | 'consumers', owner: string, own: Holdings): Holdings {
    if (own[kind].size > 0 || this.peers.length === 0) return own;
    this.#ownedByPeers ??= this.peers.map((peer) => holdingsByOwner(peer, this.ownership));
    const copy = this.#ownedByPeers.map((byOwner) => byOwner.get(owner)).find((theirs) => theirs?.[kind].size);
    const kinds: GatewayKind[] = kind === 'ssls' || kind === 'consumers' ? [kind] : ['upstreams', 'services', kind];
    const isFree = (theirs: Holdings) =>
      objectsIn(theirs, kinds).every(
        ({ kind: each, id, body }) =>
          own[each].has(id) || !this.held[each].has(id) || (each === 'upstreams' && isShared(body)),
      );
    return copy && isFree(copy) ? copy : own;
  }
}
