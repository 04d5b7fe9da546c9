import { listRunsAndBatchesOf } from '../../clients/temporal/batches.js';
import type { RunRecord } from '../../clients/temporal/records.js';
import { reportOf } from '../../rules/engine/fault.js';
import type { Settings } from '../../worker/settings.js';
import { findSubject, loadReconciler } from '../cluster.js';
import { requireObject } from '../object-name.js';
import { show } from '../output.js';
import { linkTo, openRuns, requireSameCluster } from '../temporal.js';
import { warn } from '../terminal.js';
import { historyView, type PastRun } from '../views/history.js';

export async function history(settings: Settings, words: string[], limit: number): Promise<void> {
  const { kube, kind, target } = await findSubject(settings, words);
  const runs = openRuns(settings);
  const [records] = await Promise.all([
    listRunsAndBatchesOf(runs.temporal, target, limit + 1),
    requireSameCluster(kube, runs),
  ]);
  // A deleted object still has its history, but one with neither is probably a slip.
  if (records.length === 0) await requireObject(kind, target, kube);

  const reconciler = await loadReconciler(kind, settings);
  const writers = await reconciler.writersOf?.(target, kube).catch((error: unknown) => warn(reportOf(error).message));
  const past = records.slice(0, limit).map((run) => ({ ...pastRunOf(run), url: linkTo(run, runs, settings) }));
  show(
    settings,
    { object: target, runs: past, truncated: records.length > limit, writers: writers ?? [] },
    historyView,
  );
}

function pastRunOf({ runId, execution, startedAt, closedAt, status }: RunRecord): PastRun {
  const { state, reason, message, causes = [], changes = [] } = status ?? {};
  // A converged run stays open for a moment after its last pass, which is no part of how long the work took.
  const endedAt = (state === 'Converged' ? status?.lastPass : undefined) ?? closedAt;
  const end = endedAt === undefined ? Date.now() : Date.parse(endedAt);
  const durationMs = Math.max(0, end - Date.parse(startedAt));
  return { runId, execution, startedAt, closedAt, durationMs, state, reason, message, causes, changes };
}
