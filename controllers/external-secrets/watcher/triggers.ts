import { NAMESPACES } from 'evenkeel';
import {
  batchOf,
  type Cache,
  type CacheChange,
  causeOf,
  type Health,
  MOST_OWN_RUNS,
  type WatchContext,
} from 'evenkeel/engine';

import { sameJson } from '../../../util/json.js';
import { LONGEST_TIMER_MS } from '../../../util/wait.js';
import { refreshPeriodOf } from '../rules/desired-state.js';
import { parentNameIn } from '../rules/finalizers.js';
import { fanOutHealth } from '../rules/health.js';
import { CHILDREN, PARENTS } from '../rules/resources.js';
import { type Selection, selectionOf } from '../rules/selection.js';
import { ANY_NAME } from '../rules/unfinished.js';
import {
  cacheChild,
  type CachedChild,
  type CachedNamespace,
  type CachedParent,
  cacheNamespace,
  cacheParent,
} from './cached.js';

/** Beyond this many namespaces, listing them all is about as cheap as reading each. */
const MOST_SINGLE_READS = 20;

const SHORTEST_REFRESH_MS = 1000;

/**
 * Decides which parents an event wakes. Our own writes come back as events too. They wake nobody, because they leave
 * the namespace as its parent wants it.
 */
export class FanOutTriggers {
  readonly parents: Cache<CachedParent, 'childName' | 'namespaceFinalizer'>;
  readonly #namespaces: Cache<CachedNamespace>;
  readonly #children: Cache<CachedChild, 'failing'>;
  readonly #selections = new WeakMap<CachedParent, Selection>();
  readonly #refresh: RefreshTimers;

  /** @param onHealth It is called with the parents whose health an event may have changed. */
  constructor(
    private readonly context: WatchContext,
    private readonly onHealth: (parents: Iterable<string>) => void = () => undefined,
  ) {
    this.#refresh = new RefreshTimers((name) => this.#wake(name, 'its refreshTime passed'), context.signal);
    this.parents = context.watch({
      resource: PARENTS,
      keep: cacheParent,
      indexes: {
        childName: (parent) => [parent.childName],
        namespaceFinalizer: (parent) => [parent.namespaceFinalizer],
      },
      onChange: (change) => this.#onParent(change),
    });
    this.#namespaces = context.watch({
      resource: NAMESPACES,
      keep: cacheNamespace,
      onChange: (change) => this.#onNamespace(change),
    });
    this.#children = context.watch({
      resource: CHILDREN,
      keep: cacheChild,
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

  #onParent(change: CacheChange<CachedParent>): void {
    const { ref, before, after } = change;
    this.onHealth([ref.name]);
    if (after) this.#refresh.set(ref.name, after.refreshTime);
    else this.#refresh.clear(ref.name);

    if (!before || !after) {
      this.#wake(ref.name, causeOf(PARENTS.kind, change));
    } else if (before.revision !== after.revision) {
      const scope = before.childName === after.childName ? this.#namespacesAffected(before, after) : [ANY_NAME];
      this.#wake(ref.name, causeOf(PARENTS.kind, change), scope);
    } else if (after.approval !== undefined && after.approval !== before.approval) {
      this.#wake(ref.name, 'its deletions were approved');
    } else if (before.hasFinalizer && !after.hasFinalizer) {
      this.#wake(ref.name, 'its finalizer was removed');
    } else if (this.#wasStatusOverwritten(before.status, after)) {
      this.#wake(ref.name, 'its status changed');
    }
  }

  #onNamespace(change: CacheChange<CachedNamespace>): void {
    const { ref, before, after } = change;
    const cause = after?.isTerminating ? `Namespace ${ref.name} is being deleted` : causeOf(NAMESPACES.kind, change);
    const newlySelecting: string[] = [];
    for (const [name, parent] of this.parents.entries()) {
      const [wasSelected, isSelected] = [before, after].map((namespace) => this.#selects(parent, ref.name, namespace));
      const [had, has] = [before, after].map((namespace) => namespace?.finalizers.includes(parent.namespaceFinalizer));
      const isFinalizerWrong = isSelected ? had && !has : has;
      if (wasSelected !== isSelected) this.onHealth([name]);
      if (isSelected && !wasSelected) newlySelecting.push(name);
      else if (wasSelected !== isSelected || isFinalizerWrong) this.#wake(name, cause, [ref.name]);
    }
    this.#wakeForNewNamespace(newlySelecting, ref.name, cause);
    for (const finalizer of after?.finalizers ?? []) {
      const isStranded = this.parents.lookup('namespaceFinalizer', finalizer).length === 0;
      if (isStranded) this.#wake(parentNameIn(finalizer), `Namespace ${ref.name} has a stranded finalizer`, [ref.name]);
    }
  }

  #wakeForNewNamespace(parents: string[], namespace: string, cause: string): void {
    // With --watch-namespaces, a parent has to list every namespace, which only its own run does.
    const isBurst = parents.length > MOST_OWN_RUNS && !this.context.reader.watched.names;
    if (isBurst) this.context.wake(batchOf(PARENTS.kind), cause, [namespace]);
    // An open run may be rebuilding the status from a list that lacks this namespace, so it is told in any case.
    for (const name of parents) {
      this.context.wake({ kind: PARENTS.kind, name }, cause, [namespace], isBurst ? 'ifOpen' : undefined);
    }
  }

  #onChild(change: CacheChange<CachedChild>): void {
    const { ref, before, after } = change;
    this.onHealth([before, after].flatMap((child) => (child?.isFailing && child.parent) ?? []));
    // A change of readiness alone must not wake a pass, even if the child is outdated because it waits for its wave.
    if (before && after && sameJson({ ...before, isFailing: after.isFailing }, after)) return;
    const namespace = ref.namespace ?? '';
    const concerned = new Set([before?.parent, after?.parent, ...this.parents.lookup('childName', ref.name)]);
    for (const name of concerned) {
      const parent = name === undefined ? undefined : this.parents.get(name);
      if (name === undefined || !parent) continue;
      const isWanted =
        parent.childName === ref.name && this.#selects(parent, namespace, this.#namespaces.get(namespace));
      const isLive = after?.parent === name && !after.isTerminating;
      const needsWrite = isWanted ? !isLive || after.digest !== parent.childDigest : isLive;
      const wasHeld = parent.isGuardShut && before?.parent === name && !isLive;
      // A pass over one namespace reads only the child of the wanted name.
      const scope = parent.childName === ref.name ? namespace : ANY_NAME;
      if (needsWrite || wasHeld) this.#wake(name, causeOf(CHILDREN.kind, change), [scope]);
    }
  }

  /**
   * Returns the namespaces that an edit can affect, if they are few, so that a small parent in a large cluster reads
   * little. The cache may lack a new namespace, but that one's own event wakes the parent again.
   */
  #namespacesAffected(before: CachedParent, after: CachedParent): string[] | undefined {
    const affected: string[] = [];
    for (const [name, namespace] of this.#namespaces.entries()) {
      const isAffected =
        namespace.finalizers.includes(after.namespaceFinalizer) ||
        [before, after].some((parent) => this.#selects(parent, name, namespace));
      if (isAffected && affected.push(name) > MOST_SINGLE_READS) return undefined;
    }
    return affected;
  }

  /** Removing a field leaves no trace in `managedFields`, so a status that is emptier than it should be counts too. */
  #wasStatusOverwritten(before: CachedParent['status'], parent: CachedParent): boolean {
    const { writesByOthers, readiness, listsNamespaces } = parent.status;
    const selectsAny = (): boolean =>
      [...this.#namespaces.entries()].some(([name, namespace]) => this.#selects(parent, name, namespace));
    return (
      writesByOthers.some((write) => !before.writesByOthers.includes(write)) ||
      (before.readiness !== undefined && readiness === undefined) ||
      (before.listsNamespaces && !listsNamespaces && selectsAny())
    );
  }

  /** An invalid selector selects nothing here. Its parent's run is already open, and says so. */
  #selects(parent: CachedParent, name: string, namespace: CachedNamespace | undefined): boolean {
    let selection = this.#selections.get(parent);
    if (!selection) {
      const parsed = selectionOf(parent.selectors);
      selection = parsed.ok ? parsed.value : () => false;
      this.#selections.set(parent, selection);
    }
    return namespace !== undefined && !namespace.isTerminating && selection(name, namespace.labels);
  }

  #wake(name: string, cause: string, scope?: string[]): void {
    this.context.wake({ kind: PARENTS.kind, name }, cause, scope);
  }
}

/** Runs a timer for each parent's `refreshTime`. A converged run is closed, so it cannot hold a timer itself. */
class RefreshTimers {
  readonly #timers = new Map<string, { periodMs: number; timer: NodeJS.Timeout }>();

  constructor(
    private readonly onDue: (name: string) => void,
    signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => {
      for (const name of this.#timers.keys()) this.clear(name);
    });
  }

  set(name: string, refreshTime: string | undefined): void {
    const { periodMs } = refreshPeriodOf(refreshTime);
    if (this.#timers.get(name)?.periodMs === periodMs) return;
    this.clear(name);
    if (periodMs <= 0) return;
    const intervalMs = Math.min(Math.max(periodMs, SHORTEST_REFRESH_MS), LONGEST_TIMER_MS);
    this.#timers.set(name, { periodMs, timer: setInterval(() => this.onDue(name), intervalMs).unref() });
  }

  clear(name: string): void {
    clearInterval(this.#timers.get(name)?.timer);
    this.#timers.delete(name);
  }
}
