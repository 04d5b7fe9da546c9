import type { Problem } from '../../engine/rules/fault.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { someOf } from '../../util/text.js';
import { nameOf } from '../object-name.js';
import { headings, type Line, type Span, styled, table } from '../terminal.js';
import { stateSpan, warningLines } from './common.js';
import { describeView, type Description } from './describe.js';

export interface RelatedReport {
  object: Target;
  exists: boolean;
  /** The objects that use it or make it. */
  concerned: Description[];
  /** More of those, which were not looked into. */
  others: Target[];
  warnings: Problem[];
}

export function relatedView({ object, exists, concerned, others, warnings }: RelatedReport, now: number): Line[] {
  const subject = `${nameOf(object)}${exists ? '' : ', which does not exist,'}`;
  const [first] = concerned;
  if (!first) return [`${subject} concerns no object that Evenkeel reconciles.`, ...warningLines(warnings)];
  if (concerned.length === 1)
    return [`${subject} concerns:`, '', ...describeView(first, now), ...warningLines(warnings)];

  const ofAll = [...warnings, ...concerned.flatMap((each) => each.warnings)];
  const troubled = concerned.find(({ state, unhealthy }) => state !== 'Converged' || unhealthy.length > 0) ?? first;
  return [
    `${subject} concerns:`,
    '',
    ...table([headings('OBJECT', 'STATE', 'WHY'), ...concerned.map(rowOf)]),
    ...(others.length > 0 ? [`Not looked into: ${someOf(others.map(nameOf))}`] : []),
    ...warningLines([...new Map(ofAll.map((warning) => [warning.message, warning])).values()]),
    '',
    styled('dim', `For more, run "evenkeel describe ${nameOf(troubled.object)}".`),
  ];
}

function rowOf({ object, state, message, unhealthy: [ailment] }: Description): Span[] {
  return state === 'Converged' && ailment
    ? [nameOf(object), styled('red', 'Unhealthy'), ailment.message]
    : [nameOf(object), stateSpan(state), message];
}
