import { formatDuration } from '../../rules/duration.js';
import { type ChangeSummary, describeChanges } from '../../rules/engine/changes.js';
import type { Target } from '../../rules/kubernetes/ref.js';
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

export function historyView({ object, runs, truncated, writers }: HistoryReport): Line[] {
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
    ...(truncated ? ['There are older runs: raise --limit to see them.'] : []),
    ...writers.map((writer) => `Its writes are made by another run: evenkeel history ${nameOf(writer)}`),
  ];
  return [
    ...(rows.length > 0
      ? table([headings('STARTED', 'TOOK', 'RESULT', 'CHANGED', 'WOKEN BY'), ...rows])
      : [`${nameOf(object)} has had no run for as long as Temporal keeps them.`]),
    ...(notes.length > 0 ? ['', ...notes] : []),
  ];
}

function resultOf({ execution, state, reason }: PastRun): string {
  if (!['Running', 'Completed', 'ContinuedAsNew'].includes(execution)) return execution;
  return reason === 'NotFound' ? reason : (state ?? 'Reconciling');
}
