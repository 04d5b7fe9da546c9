import { longId, shortId } from './ids.js';
import type { GatewayKind, Holdings } from './objects.js';

/**
 * Gives names their IDs on one gateway. Whoever holds an ID keeps it, and among newcomers the first to ask gets the
 * short one. A long ID is kept even once the short one is free, so that no object ever moves.
 */
export class IdAllocator {
  readonly #given: Set<string>;

  /** @param reserved The IDs of objects that must stay as they are. */
  constructor(
    private readonly all: Holdings,
    private readonly kinds: readonly GatewayKind[],
    reserved: Iterable<string>,
  ) {
    this.#given = new Set(reserved);
  }

  /** @param own What the name's owner holds, and may overwrite. */
  idFor(name: string, own: Holdings): string {
    const [short, long] = [shortId(name), longId(name)];
    const isTaken = this.#given.has(short) || this.kinds.some((kind) => this.#isAnothers(kind, short, name, own));
    const id = isTaken || this.kinds.some((kind) => own[kind].has(long)) ? long : short;
    this.#given.add(id);
    return id;
  }

  #isAnothers(kind: GatewayKind, id: string, name: string, own: Holdings): boolean {
    const held = this.all[kind].get(id);
    if (!held || own[kind].has(id)) return false;
    // With our name it is ours, stripped of its labels by hand, unless the labels name another controller.
    return held.name !== name || held.labels !== undefined;
  }
}
