import type { FanOutActivities } from '../activities/activities.js';
import type { Batch } from '../activities/batches.js';
import { describeChanges } from '../../../engine/rules/changes.js';
import { notFound, type Outcome } from '../../../engine/rules/outcome.js';
import type { Scope } from '../../../engine/rules/work.js';
import type { WaveClock } from '../rules/rollout.js';
import { ANY_NAME, outcomeOf, unfinishedKeys } from '../rules/tally.js';
import { counted } from '../../../engine/rules/text.js';
import { defineWorkflow } from '../../../engine/workflows/define.js';
import type { Pass } from '../../../engine/workflows/pass.js';

const KIND = 'ClusterExternalSecret';

/** Up to this many namespaces or writes, a step is quick enough to run as a local activity. */
const QUICK_LIMIT = 20;

type FanOutPass = Pass<FanOutActivities, WaveClock>;

/** Returns nothing when the pass has to start over, with everything in view. */
async function attempt(pass: FanOutPass, scope: Scope): Promise<Outcome | undefined> {
  const { name } = pass.object;
  const { fanOut, state, changes } = await pass.quick(`read the ${KIND}`).readClusterExternalSecret({ name, scope });
  pass.record(changes);
  if (!fanOut) return notFound(KIND);

  const inView = fanOut.view.namespaces?.length;
  const comparing = step(
    pass,
    inView,
    `compare ${inView === undefined ? 'every namespace' : counted(inView, 'namespace')}`,
  );
  const comparison = await comparing.compareNamespaces({ fanOut, clock: pass.memory });
  if (comparison === 'superseded' || comparison === 'too narrow') return undefined;
  pass.record(comparison.changes);
  pass.memory = comparison.clock;

  let { batch, tally } = comparison;
  while (batch) {
    const result = await step(
      pass,
      writesIn(batch),
      describeChanges(batch.preview) || 'write the status',
    ).writeNamespaces(batch);
    if (result === 'superseded') return undefined;
    pass.record(result.changes);
    ({ next: batch, tally } = result);
  }

  // A batch held back what the comparison had let through: the guard's admission ran out, or a child drifted.
  if (tally.hasHeld && !comparison.hold) return undefined;

  const outcome = outcomeOf(tally, comparison.hold, SUCCESS[state]);
  if (outcome.state !== 'Converged') {
    pass.keep(comparison.hold ? [ANY_NAME] : unfinishedKeys(tally));
    return outcome;
  }
  if (state === 'deleting' || comparison.isGuardOpen) {
    const summary = state === 'deleting' ? 'remove the finalizer' : 'close the deletion guard';
    const closing = await pass.quick(summary).finishClusterExternalSecret(fanOut);
    if (closing === 'superseded') return undefined;
    pass.record(closing);
  }
  return state === 'gone' ? notFound(KIND) : outcome;
}

const SUCCESS = {
  present: 'every selected namespace has its ExternalSecret',
  deleting: 'cleaned up after its deletion',
  gone: '',
};

function step(pass: FanOutPass, size: number | undefined, summary: string): FanOutActivities {
  return size !== undefined && size <= QUICK_LIMIT ? pass.quick(summary) : pass.long(summary);
}

function writesIn({ preview }: Batch): number {
  return preview.reduce((sum, { count }) => sum + count, 0);
}

async function fanOutPass(pass: FanOutPass): Promise<Outcome> {
  let outcome = await attempt(pass, pass.scope);
  while (!outcome) outcome = await attempt(pass, { everything: true, keys: [ANY_NAME] });
  return outcome;
}

export const reconcileClusterExternalSecret = defineWorkflow({
  controller: 'external-secrets',
  kind: KIND,
  namespaced: false,
  pass: fanOutPass,
});
