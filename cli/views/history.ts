import { type ChangeCount, type ChangeSummary, describeChanges } from '../../engine/rules/changes.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { formatDuration } from '../../util/duration.js';
import { someOf } from '../../util/text.js';
import { nameOf } from '../object-name.js';
import { headings, type Line, styled, table } from '../terminal.js';
import { stateSpan, timestamp } from './common.js';

export interface PastRun {
  runId: string;
  execution: string;
  startedAt: string;
  closedAt?: string;
  durationMs: number;
  state?: string;
  reason?: string;
  message?: string;
  causes: string[];
  changes: ChangeSummary;
  url?: string;
}

export interface HistoryReport {
  object: Target;
  runs: PastRun[];
  /** Whether older runs were left out. */
  truncated: boolean;
  writers: Target[];
}

export interface ChangesReport {
  since: string;
  /** The runs that wrote something, the latest writer first. */
  runs: (PastRun & { object: Target; changedAt: string })[];
  truncated: boolean;
}

const TRUNCATED = 'There are older runs: raise --limit to see them.';

export function changesView({ since, runs, truncated }: ChangesReport): Line[] {
  const rows = runs.flatMap(({ changedAt, object, changes, causes }) =>
    Array.from({ length: Math.max(changes.length, causes.length) }, (_, line) => [
      ...(line === 0 ? [timestamp(changedAt), nameOf(object)] : ['', '']),
      namedChange(changes[line]),
      causes[line] ?? '',
    ]),
  );
  if (rows.length === 0 && !truncated)
    return [`No run that Temporal has kept changed anything since ${timestamp(since)}.`];
  return [
    ...table([headings('WHEN', 'OBJECT', 'CHANGED', 'WOKEN BY'), ...rows]),
    ...(truncated ? ['', TRUNCATED] : []),
  ];
}

function namedChange(change: ChangeCount | undefined): string {
  return change ? `${describeChanges([change])}: ${someOf(change.names, change.count, 2)}` : '';
}

/** @param hasOlder Whether the object has runs at all, should none be recent enough to show. */
export function historyView({ object, runs, truncated, writers }: HistoryReport, hasOlder = false): Line[] {
  const rows = runs.flatMap((run) => {
    // A run has a line for each cause and each kind of change, so that neither is cut.
    const changes = run.changes.map((change) => describeChanges([change]));
    const summary = [timestamp(run.startedAt), formatDuration(run.durationMs), stateSpan(resultOf(run))];
    return Array.from({ length: Math.max(1, changes.length, run.causes.length) }, (_, line) => [
      ...(line === 0 ? summary : ['', '', '']),
      changes[line] ?? (line === 0 ? styled('dim', 'nothing') : ''),
      run.causes[line] ?? '',
    ]);
  });
  const notes = [
    ...(truncated ? [TRUNCATED] : []),
    ...writers.map(
      (writer) => `For endpoint and bulk changes, which have no run here, run "evenkeel history ${nameOf(writer)}".`,
    ),
  ];
  return [
    ...(rows.length > 0
      ? table([headings('STARTED', 'TOOK', 'RESULT', 'CHANGED', 'WOKEN BY'), ...rows])
      : [`${nameOf(object)} has had no run ${hasOlder ? 'in that time' : 'for as long as Temporal keeps them'}.`]),
    ...(notes.length > 0 ? ['', ...notes] : []),
  ];
}

function resultOf({ execution, state, reason }: PastRun): string {
  if (!['Running', 'Completed', 'ContinuedAsNew'].includes(execution)) return execution;
  return reason === 'NotFound' ? reason : (state ?? 'Reconciling');
}
