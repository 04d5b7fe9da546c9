import type { Cache, PassReport } from 'evenkeel/engine';
import { Gauge, type Registry } from 'prom-client';

import { PARENTS } from './rules/resources.js';
import type { CachedParent } from './watcher/cached.js';

const APP_LABELS = ['name', 'instance', 'version', 'component', 'part-of', 'managed-by'];

/** A worker that does not watch may never hear of a deletion. This is twice the default `refreshTime`. */
const UNWATCHED_TTL_MS = 2 * 3_600_000;

/** Exports External Secrets Operator's two gauges under their own names. Each scrape rebuilds them, so none goes stale. */
export class ParentMetrics {
  /** It is set when this process watches. */
  parents: Pick<Cache<CachedParent>, 'get' | 'entries'> | undefined;
  readonly #lastPasses = new Map<string, { durationMs: number; at: number }>();

  constructor(registry: Registry, hasExtendedLabels: boolean) {
    const extended = hasExtendedLabels ? APP_LABELS : [];
    const labelsOf = (name: string, labels: Record<string, string> = {}): Record<string, string> => ({
      name,
      namespace: '',
      ...Object.fromEntries(
        extended.map((key) => [`app_kubernetes_io_${key.replace('-', '_')}`, labels[`app.kubernetes.io/${key}`] ?? '']),
      ),
    });
    const labelNames = Object.keys(labelsOf(''));

    const duration: Gauge = new Gauge({
      name: 'clusterexternalsecret_reconcile_duration',
      help: 'Length of the last pass over a ClusterExternalSecret, in nanoseconds.',
      labelNames,
      registers: [registry],
      collect: () => {
        duration.reset();
        this.#forgetDeleted();
        for (const [name, { durationMs }] of this.#lastPasses) duration.set(labelsOf(name), durationMs * 1e6);
      },
    });
    const condition: Gauge = new Gauge({
      name: 'clusterexternalsecret_status_condition',
      help: "Whether a ClusterExternalSecret's Ready condition has this status.",
      labelNames: [...labelNames, 'condition', 'status'],
      registers: [registry],
      collect: () => {
        condition.reset();
        for (const [name, parent] of this.parents?.entries() ?? []) {
          const { readiness } = parent.status;
          if (readiness === undefined) continue;
          const labels = { ...labelsOf(name, parent.labels), condition: 'Ready' };
          for (const status of ['True', 'False']) {
            condition.set({ ...labels, status }, Number(status === readiness));
          }
        }
      },
    });
  }

  notePass({ status: { object, reason }, durationMs }: PassReport): void {
    if (object.kind !== PARENTS.kind) return;
    if (reason === 'NotFound') this.#lastPasses.delete(object.name);
    else this.#lastPasses.set(object.name, { durationMs, at: Date.now() });
  }

  #forgetDeleted(): void {
    for (const [name, { at }] of this.#lastPasses) {
      const isGone = this.parents ? !this.parents.get(name) : Date.now() - at > UNWATCHED_TTL_MS;
      if (isGone) this.#lastPasses.delete(name);
    }
  }
}
