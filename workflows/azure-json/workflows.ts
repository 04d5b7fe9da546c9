import type { AzureJsonActivities } from '../../activities/azure-json/activities.js';
import { CONTROLLER, LOOKUP_QUEUE } from '../../rules/azure-json/names.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { SWEEP_KIND } from '../../rules/engine/run.js';
import { defineWorkflow } from '../engine/define.js';
import type { LongStepOptions, Pass } from '../engine/pass.js';

const LOOKUP: LongStepOptions = {
  queue: LOOKUP_QUEUE,
  retry: { maximumAttempts: 4, initialInterval: '500ms' },
  startToCloseTimeout: '30s',
  // A longer Retry-After ends the step, and the loop waits it out, where an edit of the pool can still be served.
  scheduleToCloseTimeout: '1m',
};

async function poolPass(pass: Pass<AzureJsonActivities>): Promise<Outcome> {
  const pool = pass.object;
  let next = await pass.quick('read the pool, its cluster and its Secret').inspectAzurePool({ pool });
  if ('lookUp' in next) {
    next = await pass.long(`look up identity ${next.lookUp} in Azure`, LOOKUP).lookUpAzureIdentity({ pool });
  }
  if ('outcome' in next) return next.outcome;

  const written = await pass.quick(`${next.write} the Secret`).writeAzureJson({ pool, answer: next.answer });
  pass.record(written.changes ?? []);
  if (written.replacedClientId) {
    const sweep = { target: { kind: SWEEP_KIND, name: CONTROLLER }, causes: ["a pool's client ID changed"] };
    await pass.wake('have the other pools of this identity checked', [sweep]);
  }
  return written.outcome;
}

export const reconcileAzureMachinePool = defineWorkflow({
  controller: CONTROLLER,
  kind: 'AzureMachinePool',
  namespaced: true,
  pass: poolPass,
});
