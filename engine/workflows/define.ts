import { ApplicationFailure, setCurrentDetails, workflowInfo } from '@temporalio/workflow';

import type { EngineActivities } from '../activities/activities.js';
import { renderDetails } from '../rules/details.js';
import { type ObjectRef, type Target, targetOf } from '../rules/kubernetes/ref.js';
import { parseRunInput, type RunStatus, startingStatus, workflowIdOf } from '../rules/run.js';
import { Questions } from './ask.js';
import { type Carried, Loop } from './loop.js';
import type { WorkflowDefinition } from './pass.js';
import { quickStep } from './steps.js';

export interface RunInput<Memory> extends ObjectRef {
  /** Set only by a run that continues as new. */
  carried?: Carried<Memory>;
}

/** Makes the workflow for one kind. Export it under the name that `workflowTypeOf(kind)` gives. */
export function defineWorkflow<Activities, Memory>(
  definition: WorkflowDefinition<Activities, Memory>,
): (input: RunInput<Memory>) => Promise<RunStatus> {
  return async (input) => {
    const ref = parseRunInput(input, definition.namespaced);
    if (!ref.ok) throw ApplicationFailure.nonRetryable(ref.error, 'InvalidInput');

    const target = targetOf(definition.kind, ref.value);
    if (workflowInfo().workflowId !== workflowIdOf(target)) return handOver(target);

    const status = startingStatus(definition.controller ?? target.name, target, [], Date.now());
    const carried = hasContinuedAsNew() ? input.carried : undefined;
    return new Loop(definition, carried ?? { status, failures: 0 }).run();
  };
}

/** A retry or a cron run also follows an earlier run, but gets its caller's input again, which anyone may have written. */
function hasContinuedAsNew(): boolean {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  return continuedFromExecutionRunId !== undefined && attempt === 1 && !cronSchedule;
}

/** Temporal keeps one open run per workflow ID, and that is all that keeps an object to one writer. */
async function handOver(target: Target): Promise<RunStatus> {
  const question = { target, cause: `requested by ${workflowInfo().workflowId}` };
  const step = (): EngineActivities => quickStep<EngineActivities>(`hand over to ${workflowIdOf(target)}`);
  const status = await new Questions().ask(question, step);
  setCurrentDetails(renderDetails(status));
  return status;
}
