import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';

import type { GatewayKind, Holdings } from './objects.js';

const BRIDGE_SUFFIX = '.next';

/** The Go controller's ID for a name. */
export function shortId(name: string): string {
  return crc32(name).toString(16);
}

/** The ID of a name whose short ID is taken. */
export function longId(name: string): string {
  return `${shortId(name)}-${createHash('sha256').update(name).digest('hex').slice(0, 16)}`;
}

/**
 * The ID of a bridge: a copy that serves an object's requests while the object itself is rewritten.
 * @param attempt Counts up while the bridges of interrupted passes are still in use.
 */
export function bridgeId(name: string, attempt = 0): string {
  return longId(name) + (attempt > 0 ? `.${attempt}` : '') + BRIDGE_SUFFIX;
}

export function isBridge(id: string): boolean {
  return id.endsWith(BRIDGE_SUFFIX);
}

export function isIdFor(name: string, id: string): boolean {
  return id === shortId(name) || id === longId(name) || (isBridge(id) && id.startsWith(longId(name)));
}

/**
 * Gives names their IDs on one gateway. Whoever holds an ID keeps it, and among newcomers the first to ask gets the
 * short one. A long ID is kept even once the short one is free, so that no object ever moves.
 */
export class IdAllocator {
  readonly #given: Set<string>;

  /** @param reserved The objects that must stay as they are. */
  constructor(
    private readonly all: Holdings,
    reserved: readonly { kind: GatewayKind; id: string }[],
  ) {
    this.#given = new Set(reserved.map(({ kind, id }) => `${kind}/${id}`));
  }

  /**
   * @param kinds The kinds whose objects of this name get one ID together.
   * @param own What the name's owner holds, and may overwrite.
   */
  idFor(name: string, kinds: readonly GatewayKind[], own: Holdings): string {
    const [short, long] = [shortId(name), longId(name)];
    const needsLong = (kind: GatewayKind) =>
      own[kind].has(long) || this.#given.has(`${kind}/${short}`) || this.#isAnothers(kind, short, name, own);
    const id = kinds.some(needsLong) ? long : short;
    for (const kind of kinds) this.#given.add(`${kind}/${id}`);
    return id;
  }

  /** The ID of an upstream that several owners may ask for. Ask once for each name. */
  sharedIdFor(name: string): string {
    const [short, long] = [shortId(name), longId(name)];
    const held = this.all.upstreams.get(short);
    const isTaken = held ? held.name !== name : this.#given.has(`upstreams/${short}`);
    const id = isTaken || this.all.upstreams.has(long) ? long : short;
    this.#given.add(`upstreams/${id}`);
    return id;
  }

  #isAnothers(kind: GatewayKind, id: string, name: string, own: Holdings): boolean {
    const held = this.all[kind].get(id);
    if (!held || own[kind].has(id)) return false;
    // An object with our name and no labels at all is ours, and has had its labels removed by hand.
    return held.name !== name || held.labels !== undefined;
  }
}
