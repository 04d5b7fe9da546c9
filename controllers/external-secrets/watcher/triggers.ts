import type { Health } from '../../../engine/rules/health.js';
import { parentNameIn } from '../rules/finalizers.js';
import { fanOutHealth } from '../rules/health.js';
import { CHILDREN, PARENTS } from '../rules/resources.js';
import { type Selection, selectionOf } from '../rules/selection.js';
import { ANY_NAME } from '../rules/tally.js';
import { sameJson } from '../../../engine/rules/json.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import type { Cache, CacheChange } from '../../../engine/watcher/cache.js';
import { causeOf, type WatchContext } from '../../../engine/watcher/context.js';
import { keepChild, keepNamespace, keepParent, type KeptChild, type KeptNamespace, type KeptParent } from './kept.js';
import { RefreshTimers } from './refresh.js';

/** Beyond this many namespaces, listing them all is about as cheap as reading each. */
const MOST_SINGLE_READS = 20;

/**
 * Which parents an event wakes. Our own writes come back as events too, and are told from others' by their result:
 * an event that leaves a namespace as its parent wants it wakes nobody.
 */
export class FanOutTriggers {
  readonly parents: Cache<KeptParent, 'childName' | 'namespaceFinalizer'>;
  readonly #namespaces: Cache<KeptNamespace>;
  readonly #children: Cache<KeptChild, 'failing'>;
  readonly #selections = new WeakMap<KeptParent, Selection>();
  readonly #refresh: RefreshTimers;

  /** @param onHealth Told of the parents whose health an event bears on. */
  constructor(
    private readonly context: WatchContext,
    private readonly onHealth: (parents: Iterable<string>) => void = () => undefined,
  ) {
    this.#refresh = new RefreshTimers((name) => this.#wake(name, 'its refreshTime passed'), context.signal);
    this.parents = context.watch({
      resource: PARENTS,
      keep: keepParent,
      indexes: {
        childName: (parent) => [parent.childName],
        namespaceFinalizer: (parent) => [parent.namespaceFinalizer],
      },
      onChange: (change) => this.#onParent(change),
    });
    this.#namespaces = context.watch({
      resource: NAMESPACES,
      keep: keepNamespace,
      onChange: (change) => this.#onNamespace(change),
    });
    this.#children = context.watch({
      resource: CHILDREN,
      keep: keepChild,
      indexes: { failing: ({ parent, isFailing }) => (parent && isFailing ? [parent] : []) },
      onChange: (change) => this.#onChild(change),
    });
    void context.listed.then(() => {
      for (const [name, { refreshTime }] of this.parents.entries()) this.#refresh.set(name, refreshTime);
    });
  }

  healthOf(name: string): Health[] {
    const parent = this.parents.get(name);
    if (!parent) return [];
    const selectors = parent.isGuardShut || Object.keys(parent.selectors).length === 0 ? undefined : parent.selectors;
    const [namespaces, failing] = [this.#namespaces.entries(), this.#children.lookup('failing', name)];
    return [fanOutHealth({ name, selectors, namespaces, failing })];
  }

  #onParent(change: CacheChange<KeptParent>): void {
    const { ref, before, after } = change;
    this.onHealth([ref.name]);
    if (after) this.#refresh.set(ref.name, after.refreshTime);
    else this.#refresh.clear(ref.name);

    if (!before || !after) {
      this.#wake(ref.name, causeOf(PARENTS.kind, change));
    } else if (before.revision !== after.revision) {
      const scope = before.childName === after.childName ? this.#reachOf(before, after) : [ANY_NAME];
      this.#wake(ref.name, causeOf(PARENTS.kind, change), scope);
    } else if (after.approval !== undefined && after.approval !== before.approval) {
      this.#wake(ref.name, 'its deletions were approved');
    } else if (before.hasFinalizer && !after.hasFinalizer) {
      this.#wake(ref.name, 'its finalizer was removed');
    } else if (this.#isStatusTampered(before.status, after)) {
      this.#wake(ref.name, 'its status changed');
    }
  }

  #onNamespace(change: CacheChange<KeptNamespace>): void {
    const { ref, before, after } = change;
    const cause = after?.isTerminating ? `Namespace ${ref.name} is being deleted` : causeOf(NAMESPACES.kind, change);
    for (const [name, parent] of this.parents.entries()) {
      const [wasTarget, isTarget] = [before, after].map((namespace) => this.#targets(parent, ref.name, namespace));
      const [had, has] = [before, after].map((namespace) => namespace?.finalizers.includes(parent.namespaceFinalizer));
      const isFinalizerAmiss = isTarget ? had && !has : has;
      if (wasTarget !== isTarget) this.onHealth([name]);
      if (wasTarget !== isTarget || isFinalizerAmiss) this.#wake(name, cause, [ref.name]);
    }
    for (const finalizer of after?.finalizers ?? []) {
      const isStranded = this.parents.lookup('namespaceFinalizer', finalizer).length === 0;
      if (isStranded) this.#wake(parentNameIn(finalizer), `Namespace ${ref.name} has a stranded finalizer`, [ref.name]);
    }
  }

  #onChild(change: CacheChange<KeptChild>): void {
    const { ref, before, after } = change;
    this.onHealth([before, after].flatMap((child) => (child?.isFailing && child.parent) ?? []));
    // Readiness is no input of a pass, and must not wake one over a child that waits for its wave.
    if (before && after && sameJson({ ...before, isFailing: after.isFailing }, after)) return;
    const namespace = ref.namespace ?? '';
    const concerned = new Set([before?.parent, after?.parent, ...this.parents.lookup('childName', ref.name)]);
    for (const name of concerned) {
      const parent = name === undefined ? undefined : this.parents.get(name);
      if (name === undefined || !parent) continue;
      const isWanted =
        parent.childName === ref.name && this.#targets(parent, namespace, this.#namespaces.get(namespace));
      const isInService = after?.parent === name && !after.isTerminating;
      const isAmiss = isWanted ? !isInService || after.digest !== parent.childDigest : isInService;
      const wasHeld = parent.isGuardShut && before?.parent === name && !isInService;
      // A pass over one namespace reads only the child of the wanted name.
      const scope = parent.childName === ref.name ? namespace : ANY_NAME;
      if (isAmiss || wasHeld) this.#wake(name, causeOf(CHILDREN.kind, change), [scope]);
    }
  }

  /**
   * The namespaces that an edit can concern, if they are few, so that a small parent in a large cluster reads little.
   * One that the cache has yet to hear of brings its own event, which is then judged by the edited parent.
   */
  #reachOf(before: KeptParent, after: KeptParent): string[] | undefined {
    const reach: string[] = [];
    for (const [name, namespace] of this.#namespaces.entries()) {
      const isConcerned =
        namespace.finalizers.includes(after.namespaceFinalizer) ||
        [before, after].some((parent) => this.#targets(parent, name, namespace));
      if (isConcerned && reach.push(name) > MOST_SINGLE_READS) return undefined;
    }
    return reach;
  }

  /** Removing a field leaves no trace in `managedFields`, so a status that is emptier than it should be counts too. */
  #isStatusTampered(before: KeptParent['status'], parent: KeptParent): boolean {
    const { rivalWrites, readiness, listsAny } = parent.status;
    const hasTargets = (): boolean =>
      [...this.#namespaces.entries()].some(([name, namespace]) => this.#targets(parent, name, namespace));
    return (
      rivalWrites.some((write) => !before.rivalWrites.includes(write)) ||
      (before.readiness !== undefined && readiness === undefined) ||
      (before.listsAny && !listsAny && hasTargets())
    );
  }

  /** An invalid selector selects nothing here. Its parent's run is already open, and says so. */
  #targets(parent: KeptParent, name: string, namespace: KeptNamespace | undefined): boolean {
    let selects = this.#selections.get(parent);
    if (!selects) {
      const selection = selectionOf(parent.selectors);
      selects = selection.ok ? selection.value : () => false;
      this.#selections.set(parent, selects);
    }
    return namespace !== undefined && !namespace.isTerminating && selects(name, namespace.labels);
  }

  #wake(name: string, cause: string, scope?: string[]): void {
    this.context.wake({ kind: PARENTS.kind, name }, cause, scope);
  }
}
