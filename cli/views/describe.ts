import type { ChangeCount, ChangeSummary } from '../../engine/rules/changes.js';
import type { Problem } from '../../engine/rules/fault.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { describeHold, type PlannedChange } from '../../engine/rules/plan.js';
import { counted, someOf } from '../../util/text.js';
import { nameOf } from '../object-name.js';
import { type Line, styled } from '../terminal.js';
import { fields, type State, stateSpan, timeBetween, timestamp, warningLines, withFix } from './common.js';

export interface Verdict extends Problem {
  state: State;
  since?: string;
  step?: string;
  nextPass?: string;
}

export interface Description extends Verdict {
  controller: string;
  object: Target;
  exists: boolean;
  /** The problems other than the one that the state names. */
  problems: Problem[];
  /** What does not work although it may have converged. */
  unhealthy: Problem[];
  /** What works, but should be known. */
  notices: Problem[];
  /** What a pass would change now. */
  pending: (ChangeCount & Pick<PlannedChange, 'heldBy'>)[];
  /** Why `pending` and `produces` may be incomplete. */
  unknown?: Problem;
  dependsOn: string[];
  produces: string[];
  writers: (Verdict & { object: Target })[];
  run?: {
    workflowId: string;
    runId: string;
    execution: string;
    startedAt: string;
    url?: string;
    causes: string[];
    changes: ChangeSummary;
  };
  warnings: Problem[];
}

export function describeView(description: Description, now: number): Line[] {
  const { object, state, reason, message, fix, since, step, nextPass, unknown, run, warnings } = description;
  const isConverged = state === 'Converged';
  const age = since && !isConverged ? ` for ${timeBetween(since, now)}, since ${timestamp(since)}` : '';
  const groups = [
    fields([
      ['Object', `${nameOf(object)}${description.exists ? '' : ' (deleted)'}`],
      ['Controller', description.controller],
      ['State', [stateSpan(state), reason === state ? '' : ` (${reason})`, age]],
      [isConverged ? 'Result' : 'Cause', message],
      ['Fix', fix && styled('bold', fix)],
      ['Also wrong', ...description.problems.map(withFix)],
      ['Unhealthy', ...description.unhealthy.map(withFix)],
      ['Notice', ...description.notices.map(withFix)],
      ['Now', step],
      ['Next pass', nextPass && `in ${timeBetween(now, nextPass)}, or at once on a change`],
      [
        'Pending',
        ...description.pending.map(
          ({ heldBy, ...change }) => changeText(change) + (heldBy ? ` (${describeHold(heldBy)})` : ''),
        ),
      ],
      [
        'Unknown',
        unknown && (message.includes(unknown.message) ? 'what is pending, for the same cause' : withFix(unknown)),
      ],
      ['Depends on', ...description.dependsOn],
      ['Produces', ...description.produces],
      ['Written by', ...description.writers.map(writerLine)],
      ['Run', run && `${run.execution}, started ${timeBetween(run.startedAt, now)} ago`],
      ['Woken by', ...(run?.causes ?? [])],
      ['Changed', ...(run?.changes.map(changeText) ?? [])],
      ['Link', run && (run.url ?? `temporal workflow show -w ${run.workflowId} (set --temporal-ui-url to get a link)`)],
    ]),
    warnings.length > 0 ? ['', ...warningLines(warnings)] : [],
  ];
  return groups.flat();
}

function writerLine({ object, state, ...problem }: Description['writers'][number]): Line {
  return [`${nameOf(object)}: `, stateSpan(state), state === 'Converged' ? '' : `, ${withFix(problem)}`];
}

function changeText({ action, count, kind, names, fields: paths }: ChangeCount): string {
  return `${action} ${counted(count, kind)}: ${someOf(names, count)}${paths.length > 0 ? ` at ${someOf(paths)}` : ''}`;
}
