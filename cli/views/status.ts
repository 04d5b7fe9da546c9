import { groupBy } from '../../rules/collections.js';
import type { Problem } from '../../rules/engine/fault.js';
import type { Target } from '../../rules/kubernetes/ref.js';
import { nameOf } from '../object-name.js';
import { headings, type Line, type Span, styled, table } from '../terminal.js';
import { stateSpan, timeBetween, warningLines } from './common.js';

/** In the order in which they need a person. */
export const OPEN_STATES = ['Blocked', 'Retrying', 'Paused', 'Waiting', 'Reconciling'] as const;

/** Without Temporal's list of runs, an object that differs is `OutOfSync`, whatever its run is doing. */
export const SHOWN_STATES = ['OutOfSync', ...OPEN_STATES] as const;

export interface StatusEntry extends Problem {
  controller: string;
  object: Target;
  state: (typeof SHOWN_STATES)[number];
  /** Unset unless a run says. */
  since?: string;
  url?: string;
}

export interface Findings {
  entries: StatusEntry[];
  warnings: Problem[];
}

export interface StatusReport {
  objects: StatusEntry[];
  totals: Record<string, Record<string, number>>;
  workers: number;
  warnings: Problem[];
}

/** @param mostAlike How many objects to list for one state and reason. One outage must not bury the rest. */
export function statusView({ objects, totals, warnings }: StatusReport, now: number, mostAlike = Infinity): Line[] {
  const isCompared = Object.values(totals).some((counts) => 'OutOfSync' in counts);
  const columns = isCompared ? ['OutOfSync', 'Paused'] : OPEN_STATES;
  const totalRows = Object.entries(totals).map(([controller, counts]) => [
    controller,
    ...columns.map((state) => styled(counts[state] ? undefined : 'dim', String(counts[state] ?? 0))),
  ]);
  const summary = table([headings('CONTROLLER', ...columns.map((state) => state.toUpperCase())), ...totalRows]);
  const first = objects[0];
  const sections: Line[][] = [
    first ? table([headings('OBJECT', 'STATE', 'FOR', 'WHY'), ...objectRows(objects, now, mostAlike)]) : [],
    totalRows.length > 0 ? summary : [],
    warningLines(warnings),
    first ? [styled('dim', `For the cause and the fix: evenkeel describe ${nameOf(first.object)}`)] : [],
    // With no worker, or no sweep, an empty list proves nothing.
    !first && warnings.length === 0 ? [styled('green', 'Everything has converged.')] : [],
  ];
  return sections.filter(({ length }) => length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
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
    const hidden = group.length - mostAlike;
    // "and 1 more" would take the line that the object needs.
    if (hidden <= 1) return group.map(rowOf);
    const [{ state, reason }] = group;
    const hint = `${reason}; a pipe or -o json gets them all`;
    const rest = [styled('dim', `and ${hidden} more`), stateSpan(state), '', styled('dim', hint)];
    return [...group.slice(0, mostAlike).map(rowOf), rest];
  });
}
