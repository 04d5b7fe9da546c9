import type { AzureJsonActivities } from '../activities/activities.js';
import { CONTROLLER, POOL_KIND } from '../rules/names.js';
import { batchOf } from '../../../engine/rules/batch.js';
import type { Outcome } from '../../../engine/rules/outcome.js';
import { defineWorkflow } from '../../../engine/workflows/define.js';
import type { Pass } from '../../../engine/workflows/pass.js';
import { batchPass } from './batch-pass.js';
import { checkOtherPools, LOOKUP } from './steps.js';

async function poolPass(pass: Pass<AzureJsonActivities>): Promise<Outcome> {
  const pool = pass.object;
  let next = await pass.quick('read the pool, its cluster and its Secret').inspectAzurePool({ pool });
  if ('lookUp' in next) {
    next = await pass.long(`look up identity ${next.lookUp} in Azure`, LOOKUP).lookUpAzureIdentity({ pool });
  }
  if ('outcome' in next) return next.outcome;

  const written = await pass.quick(`${next.write} the Secret`).writeAzureJson({ pool, answer: next.answer });
  pass.record(written.changes ?? []);
  if (written.replacedClientId) await checkOtherPools(pass);
  return written.outcome;
}

export const reconcileAzureMachinePool = defineWorkflow({
  controller: CONTROLLER,
  kind: POOL_KIND,
  namespaced: true,
  pass: poolPass,
});

export const reconcileAzureMachinePoolBatch = defineWorkflow({
  controller: CONTROLLER,
  kind: batchOf(POOL_KIND).kind,
  namespaced: false,
  pass: batchPass,
});
