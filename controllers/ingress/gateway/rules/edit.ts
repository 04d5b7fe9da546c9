import type { JsonObject } from '../../../../util/json.js';
import type { Comparer } from './compare.js';
import type { Correction } from './corrections.js';
import { isShared } from './links.js';
import { GATEWAY_KINDS, type GatewayKind, type Holdings, noHoldings, type Write } from './objects.js';

/** One object that differs. With no `body` it is to be deleted. */
export interface Difference extends Write {
  held?: JsonObject;
  /** Deliberate departures from the Go controller that bear on this object. */
  corrections?: Correction[];
}

const OWNED_PARTS = ['routes', 'stream_routes', 'certificates', 'consumers'] as const;

/** What a gateway accepts or refuses as one: an owner's routes, stream routes, certificates or consumer, or one global object. */
export interface Edit {
  part: (typeof OWNED_PARTS)[number] | 'plugin_configs' | 'global_rules' | 'plugin_metadata' | 'upstreams';
  /** An owner's key, or the ID of a global object. */
  subject: string;
  /** Whose global rule it is, unless it is the GatewayProxy's. */
  owner?: string;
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
  return !OWNED_PARTS.some((owned) => owned === part);
}

/** Unset for an edit of the GatewayProxy's. */
export function ownerOfEdit(edit: Edit): string | undefined {
  return isGlobal(edit) ? edit.owner : edit.subject;
}

/**
 * What turns one owner's `held` into `target` for some kinds: the puts in the order of `target`, then the deletions in
 * reverse. A shared upstream is never among those, since another owner may use it.
 */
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
    .filter(
      ({ kind, id, held: current }) => !wanted.has(`${kind}/${id}`) && !(kind === 'upstreams' && isShared(current)),
    );
  return [...puts, ...deletions];
}

/** An edit whose differences can be sent as they are. */
export function plainEdit(part: Edit['part'], subject: string, differences: Difference[]): Edit {
  const [writes, removals] = [differences.filter(({ body }) => body), differences.filter(({ body }) => !body)];
  return { part, subject, differences, writes, removals };
}

/** What a gateway holds once it has accepted some edits. */
export function afterEdits(held: Holdings, edits: readonly Edit[]): Holdings {
  const after = noHoldings();
  for (const kind of GATEWAY_KINDS) after[kind] = new Map(held[kind]);
  const differences = edits.flatMap((edit) => edit.differences);
  // What one owner gives up, another may be taking over.
  for (const { kind, id, body } of differences) if (!body) after[kind].delete(id);
  for (const { kind, id, body } of differences) if (body) after[kind].set(id, body);
  return after;
}
