import { counted } from '../../util/text.js';
import type { SweepActivities } from '../activities/sweep.js';
import { converged, type Outcome } from '../rules/outcome.js';
import { SWEEP_KIND } from '../rules/run.js';
import { defineWorkflow } from './define.js';
import type { Pass } from './pass.js';

/** Repairs whatever a lost event, a terminated run or a wiped database left behind. It writes nothing itself. */
async function sweepPass(pass: Pass<SweepActivities>): Promise<Outcome> {
  const { compared, woken } = await pass
    .long('compare every object, and wake those that differ', { startToCloseTimeout: '30m' })
    .sweepController({ controller: pass.object.name });
  return converged(`compared ${counted(compared, 'object')} and woke ${woken}`);
}

export const sweep = defineWorkflow({ kind: SWEEP_KIND, namespaced: false, pass: sweepPass });
