import pMap from 'p-map';

import { listRunsAndBatchesOf } from '../../engine/clients/temporal/batches.js';
import {
  listClosedWriters,
  listOpenRuns,
  type RunRecord,
  withLiveStatus,
} from '../../engine/clients/temporal/records.js';
import { withBatches } from '../../engine/rules/batch.js';
import { reportOf } from '../../engine/rules/fault.js';
import { allChangesOf } from '../../engine/rules/run.js';
import type { Settings } from '../../engine/worker/settings.js';
import { groupBy } from '../../util/collections.js';
import { compareText } from '../../util/text.js';
import { findSubject, loadReconciler, openCluster, selectKinds } from '../cluster.js';
import { usageError } from '../errors.js';
import { requireObject } from '../object-name.js';
import { namespaceFilterOf } from '../options.js';
import { show } from '../output.js';
import { linkTo, openRuns, requireSameCluster } from '../temporal.js';
import { warn } from '../terminal.js';
import { changesView, historyView, type PastRun } from '../views/history.js';

const DEFAULT_SINCE_MS = 3_600_000;

/** A query may make a worker replay the run. Where a kind has more open than this, their stored records have to do. */
const MOST_QUERIED = 50;

export interface HistoryOptions {
  limit: number;
  sinceMs: number | undefined;
}

export function history(settings: Settings, words: string[], options: HistoryOptions): Promise<void> {
  return words.length > 0 ? objectHistory(settings, words, options) : clusterHistory(settings, options);
}

async function objectHistory(settings: Settings, words: string[], { limit, sinceMs }: HistoryOptions): Promise<void> {
  const { kube, kind, target } = await findSubject(settings, words);
  const runs = openRuns(settings);
  const [listed] = await Promise.all([
    listRunsAndBatchesOf(runs.temporal, target, limit + 1),
    requireSameCluster(kube, runs, settings),
  ]);
  // A deleted object still has its history, but one with neither is probably a slip.
  if (listed.length === 0) await requireObject(kind, target, kube);
  const since = Date.now() - (sinceMs ?? Infinity);
  const recent = listed.filter(({ closedAt }) => closedAt === undefined || Date.parse(closedAt) >= since);
  const records = await Promise.all(recent.map((run) => withLiveStatus(runs.temporal, run)));

  const reconciler = await loadReconciler(kind, settings);
  const writers = await reconciler.writersOf?.(target, kube).catch((error: unknown) => warn(reportOf(error).message));
  const past = records.slice(0, limit).map((run) => ({ ...pastRunOf(run), url: linkTo(run, runs, settings) }));
  show(settings, { object: target, runs: past, truncated: records.length > limit, writers: writers ?? [] }, (report) =>
    historyView(report, listed.length > 0),
  );
}

/** Each write appears once, under the run that made it: a route's under its GatewayProxy. */
async function clusterHistory(
  settings: Settings,
  { limit, sinceMs = DEFAULT_SINCE_MS }: HistoryOptions,
): Promise<void> {
  if (namespaceFilterOf(settings))
    throw usageError("one run may write for many namespaces, so -n needs an object's name");
  const runs = openRuns(settings);
  const { temporal } = runs;
  const kinds = withBatches(selectKinds(settings, undefined).map(({ resource }) => resource.kind));
  const since = new Date(Math.max(0, Date.now() - sinceMs));
  // The open runs come first, so that one which closes meanwhile is in both lists and not in neither.
  const [open] = await Promise.all([
    listOpenRuns(temporal, kinds),
    requireSameCluster(openCluster(settings), runs, settings),
  ]);
  const closed = await listClosedWriters(temporal, kinds, since, limit + 1);

  const byKind = [...groupBy(open, ({ status }) => status?.object.kind ?? '').values()];
  const few = byKind.filter(({ length }) => length <= MOST_QUERIED).flat();
  const live = await pMap(few, (run) => withLiveStatus(temporal, run), { concurrency: 16 });
  const distinctRuns = new Map([...open, ...live, ...closed].map((run) => [run.runId, run]));
  const changed = [...distinctRuns.values()]
    .flatMap((run) => {
      const { status, closedAt, startedAt } = run;
      if (!status?.changes.length) return [];
      const changedAt = status.lastChange ?? status.lastPass ?? closedAt ?? startedAt;
      return { object: status.object, changedAt, ...pastRunOf(run), url: linkTo(run, runs, settings) };
    })
    .filter(({ changedAt }) => changedAt >= since.toISOString())
    .sort((left, right) => compareText(right.changedAt, left.changedAt));
  const truncated = changed.length > limit || closed.length > limit;
  show(settings, { since: since.toISOString(), runs: changed.slice(0, limit), truncated }, changesView);
}

function pastRunOf({ runId, execution, startedAt, closedAt, status }: RunRecord): PastRun {
  const { state, reason, message, causes = [] } = status ?? {};
  const changes = status ? allChangesOf(status) : [];
  // A converged run stays open for a moment after its last pass, which is no part of how long the work took.
  const endedAt = (state === 'Converged' ? status?.lastPass : undefined) ?? closedAt;
  const end = endedAt === undefined ? Date.now() : Date.parse(endedAt);
  const durationMs = Math.max(0, end - Date.parse(startedAt));
  return { runId, execution, startedAt, closedAt, durationMs, state, reason, message, causes, changes };
}
