import type { JsonObject } from '../../../../util/json.js';
import type { Comparer } from './compare.js';
import { afterEdits, type Difference, type Edit, plainEdit } from './edit.js';
import type { IdAllocator } from './ids.js';
import { isShared, SERVICE_ID_LABEL, splitIdsOf } from './links.js';
import { type Holdings, labelOf, objectsIn, ROUTING_KINDS, textOf, withLabels } from './objects.js';
import { isManaged } from './ownership.js';
import type { DesiredUpstream } from './translation.js';

/** These labels differ between the users of one upstream, and those of any user are right. */
const PER_USER_LABELS = [SERVICE_ID_LABEL, 'meta_weight'];

/** The upstreams that several owners' splits may refer to, during one decision. */
export class SharedUpstreams {
  /** By name, what the next owner to ask has to write. */
  readonly #placed = new Map<string, { id: string; puts: Difference[] }>();

  constructor(
    private readonly held: Holdings,
    private readonly ids: IdAllocator,
    private readonly comparer: Comparer,
  ) {}

  /**
   * Only the first user updates an upstream. But every user creates one that is missing, because owners are written at
   * the same time and none may refer to it before it exists.
   */
  place({ name, body, corrections }: DesiredUpstream, serviceId: string): { id: string; puts: Difference[] } {
    const earlier = this.#placed.get(name);
    if (earlier) return earlier;
    const id = this.ids.sharedIdFor(name);
    const held = this.held.upstreams.get(id);
    const wanted = withLabels({ id, ...body }, { [SERVICE_ID_LABEL]: serviceId });
    const isSettled = held && this.comparer.same('upstreams', withoutUserLabels(held), withoutUserLabels(wanted));
    const puts: Difference[] = isSettled ? [] : [{ kind: 'upstreams', id, body: wanted, held, corrections }];
    this.#placed.set(name, { id, puts: held ? [] : puts });
    return { id, puts };
  }
}

/** The deletions of the shared upstreams that nothing refers to once `edits` are made. `held` must be a whole gateway. */
export function unusedSharedUpstreams(held: Holdings, edits: readonly Edit[]): Edit[] {
  const shared = [...held.upstreams].filter(
    ([id, upstream]) => isShared(upstream) && isManaged(id, upstream) && labelOf(upstream, SERVICE_ID_LABEL),
  );
  if (shared.length === 0) return [];
  const objects = objectsIn(afterEdits(held, edits), ROUTING_KINDS);
  const used = new Set(objects.flatMap(({ body }) => [textOf(body.upstream_id), ...splitIdsOf(body)]));
  return shared.flatMap(([id, upstream]) =>
    used.has(id) ? [] : plainEdit('upstreams', id, [{ kind: 'upstreams', id, held: upstream }]),
  );
}

function withoutUserLabels(upstream: JsonObject): JsonObject {
  return withLabels(upstream, Object.fromEntries(PER_USER_LABELS.map((label) => [label, ''])));
}
