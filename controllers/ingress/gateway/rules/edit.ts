import type { JsonObject } from '../../../../engine/rules/json.js';
import type { Comparer } from './compare.js';
import type { Correction } from './corrections.js';
import type { GatewayKind, Holdings, Write } from './objects.js';

/** One object that differs. With no `body` it is to be deleted. */
export interface Difference extends Write {
  held?: JsonObject;
  /** Deliberate departures from the Go controller that bear on this object. */
  corrections?: Correction[];
}

/** What a gateway accepts or refuses as one: an owner's routes, its certificates, or one global setting. */
export interface Edit {
  part: 'routes' | 'certificates' | 'plugin_configs' | 'global_rules' | 'plugin_metadata';
  /** An owner's key, or the ID of a global object. */
  subject: string;
  /** The net effect, which is all that a standalone document needs. */
  differences: Difference[];
  /** For the Admin API, in an order that is safe to stop in at any point. */
  writes: Write[];
  /** Sent after the writes of every edit, because what one owner gives up another may be taking over. */
  removals: Write[];
}

export function editKey({ part, subject }: Pick<Edit, 'part' | 'subject'>): string {
  return `${part} ${subject}`;
}

export function isGlobal({ part }: Pick<Edit, 'part'>): boolean {
  return part !== 'routes' && part !== 'certificates';
}

/** What turns `held` into `target` for some kinds: the puts in the order of `target`, then the deletions in reverse. */
export function differencesOf(
  target: readonly Difference[],
  held: Holdings,
  kinds: readonly GatewayKind[],
  comparer: Comparer,
): Difference[] {
  const wanted = new Set(target.map(({ kind, id }) => `${kind}/${id}`));
  const puts = target.flatMap((object) => {
    const current = held[object.kind].get(object.id);
    return object.body && comparer.same(object.kind, current, object.body) ? [] : [{ ...object, held: current }];
  });
  const deletions = kinds
    .toReversed()
    .flatMap((kind) => [...held[kind]].map(([id, current]) => ({ kind, id, held: current })))
    .filter(({ kind, id }) => !wanted.has(`${kind}/${id}`));
  return [...puts, ...deletions];
}

/** An edit whose differences can be sent as they are. */
export function plainEdit(part: Edit['part'], subject: string, differences: Difference[]): Edit {
  const [writes, removals] = [differences.filter(({ body }) => body), differences.filter(({ body }) => !body)];
  return { part, subject, differences, writes, removals };
}
