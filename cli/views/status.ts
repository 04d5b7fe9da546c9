import type { Problem } from '../../engine/rules/fault.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { groupBy } from '../../util/collections.js';
import { nameOf } from '../object-name.js';
import { headings, type Line, type Span, styled, table } from '../terminal.js';
import { stateSpan, timeBetween, warningLines } from './common.js';

/** The states that most need a person come first. */
export const OPEN_STATES = ['Blocked', 'Retrying', 'Paused', 'Waiting', 'Reconciling'] as const;

/** Without Temporal's list of runs, an object that differs is `OutOfSync`, whatever its run is doing. */
export const SHOWN_STATES = ['OutOfSync', ...OPEN_STATES] as const;

export interface StatusEntry extends Problem {
  controller: string;
  object: Target;
  state: (typeof SHOWN_STATES)[number];
  /** Only an object with a run has this. */
  since?: string;
  url?: string;
}

export interface Findings {
  entries: StatusEntry[];
  warnings: Problem[];
}

/** One thing that does not work. An object may have several, and may be unconverged as well. */
export interface UnhealthyEntry extends Problem {
  controller: string;
  object: Target;
}

export interface StatusReport {
  objects: StatusEntry[];
  unhealthy: UnhealthyEntry[];
  totals: Record<string, Record<string, number>>;
  workers: number;
  warnings: Problem[];
}

/** @param mostAlike How many objects to list for one state and reason. One outage must not bury the rest. */
export function statusView(report: StatusReport, now: number, mostAlike = Infinity): Line[] {
  const { objects, totals, warnings } = report;
  const told = new Map(objects.map(({ object, message }) => [nameOf(object), message]));
  const unhealthy = report.unhealthy.filter(({ object, message }) => !told.get(nameOf(object))?.includes(message));
  const isCompared = Object.values(totals).some((counts) => 'OutOfSync' in counts);
  const columns = isCompared ? ['OutOfSync', 'Paused'] : OPEN_STATES;
  const totalRows = Object.entries(totals).map(([controller, counts]) => [
    controller,
    ...columns.map((state) => styled(counts[state] ? undefined : 'dim', String(counts[state] ?? 0))),
  ]);
  const summary = table([headings('CONTROLLER', ...columns.map((state) => state.toUpperCase())), ...totalRows]);
  const first = objects[0] ?? unhealthy[0];
  const sections: Line[][] = [
    objects.length > 0
      ? table([headings('OBJECT', 'STATE', 'FOR', 'WHY'), ...objectRows(objects, now, mostAlike)])
      : [],
    unhealthy.length > 0 ? table([headings('UNHEALTHY', 'WHY'), ...unhealthyRows(unhealthy, mostAlike)]) : [],
    totalRows.length > 0 ? summary : [],
    warningLines(warnings),
    first ? [styled('dim', `For the cause and the fix, run "evenkeel describe ${nameOf(first.object)}".`)] : [],
    // With no worker, or no sweep, an empty list proves nothing.
    !first && warnings.length === 0 ? [styled('green', 'Everything has converged.')] : [],
  ];
  return sections.filter(({ length }) => length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

function unhealthyRows(unhealthy: UnhealthyEntry[], mostAlike: number): Span[][] {
  return [...groupBy(unhealthy, ({ reason }) => reason)].flatMap(([reason, group]) =>
    shortened(
      group.map(({ object, message }) => [nameOf(object), message]),
      mostAlike,
      (more) => [more, hintAt(reason)],
    ),
  );
}

/** "and 1 more" would take the line that the object needs, so it is never shown. */
function shortened(rows: Span[][], most: number, lastRow: (more: Span) => Span[]): Span[][] {
  const hidden = rows.length - most;
  return hidden <= 1 ? rows : [...rows.slice(0, most), lastRow(styled('dim', `and ${hidden} more`))];
}

function hintAt(reason: string): Span {
  return styled('dim', `${reason}; a pipe or -o json gets them all`);
}

function objectRows(objects: StatusEntry[], now: number, mostAlike: number): Span[][] {
  const rowOf = ({ object, state, since, message }: StatusEntry): Span[] => [
    nameOf(object),
    stateSpan(state),
    since ? timeBetween(since, now) : '-',
    message,
  ];
  const groups = groupBy(objects, ({ object, state, reason }) => [object.kind, state, reason].join());
  return [...groups.values()].flatMap((group) => {
    const [{ state, reason }] = group;
    return shortened(group.map(rowOf), mostAlike, (more) => [more, stateSpan(state), '', hintAt(reason)]);
  });
}
