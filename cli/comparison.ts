import { once } from 'node:events';

import type { KubeReader } from '../engine/clients/kubernetes/reader.js';
import { Fault, type Problem, problemOf, reportOf } from '../engine/rules/fault.js';
import type { ObjectPlan } from '../engine/rules/plan.js';
import type { Controller } from '../engine/worker/controller.js';
import type { Settings } from '../engine/worker/settings.js';
import { groupBy } from '../util/collections.js';
import { counted, someOf } from '../util/text.js';
import { loadReconciler } from './cluster.js';
import { verdictOf } from './description.js';
import { type Kind, nameOf } from './object-name.js';
import type { Findings, StatusEntry } from './views/status.js';

/** One server that does not answer must not hide the other controllers' results. */
const DEADLINE_MS = 60_000;

/** What `status` shows when Temporal cannot list its runs: the objects that a pass would change, or stop at. */
export async function compare(
  settings: Settings,
  kube: KubeReader,
  kinds: Kind[],
  namespace: string | undefined,
): Promise<Findings> {
  const isShown = ({ target }: ObjectPlan): boolean =>
    kinds.some(({ resource }) => resource.kind === target.kind) &&
    (!namespace || (target.namespace ?? namespace) === namespace);

  const comparisons = await Promise.all(
    [...new Set(kinds.map(({ controller }) => controller))].map(async (controller) => {
      const { plans, failure } = await plansOf(controller, settings, kube);
      const shown = plans.filter(isShown);
      return {
        entries: shown.flatMap((plan) => entriesOf(controller, plan)),
        warnings: [...(failure ? [failure] : []), ...unknownsIn(shown)],
      };
    }),
  );
  return {
    entries: comparisons.flatMap(({ entries }) => entries),
    warnings: comparisons.flatMap(({ warnings }) => warnings),
  };
}

async function plansOf(
  controller: Controller,
  settings: Settings,
  reader: KubeReader,
): Promise<{ plans: ObjectPlan[]; failure?: Problem }> {
  const plans: ObjectPlan[] = [];
  const deadline = AbortSignal.timeout(DEADLINE_MS);
  const collect = async (): Promise<void> => {
    for await (const plan of (await loadReconciler({ controller }, settings)).plan({ reader })) {
      if (deadline.aborted) return;
      plans.push(plan);
    }
  };
  const late = async (): Promise<never> => {
    await once(deadline, 'abort');
    const fix = 'Run "evenkeel plan", which waits for as long as it takes.';
    throw new Fault({ reason: 'TimedOut', message: 'it took over a minute', fix });
  };
  try {
    await Promise.race([collect(), late()]);
    return { plans };
  } catch (error) {
    const problem = problemOf(reportOf(error));
    return {
      plans,
      failure: { ...problem, message: `${controller.name} was not compared in full: ${problem.message}` },
    };
  }
}

function entriesOf({ name: controller }: Controller, plan: ObjectPlan): StatusEntry[] {
  const { state, ...problem } = verdictOf(plan.target, { type: 'unreachable' }, plan);
  return state === 'OutOfSync' || state === 'Paused' ? [{ controller, object: plan.target, state, ...problem }] : [];
}

/** An unreachable server gives one warning, however many objects depend on it. */
function unknownsIn(plans: ObjectPlan[]): Problem[] {
  const unknowns = plans.flatMap(({ target, unknown }) => (unknown ? [{ name: nameOf(target), unknown }] : []));
  return [...groupBy(unknowns, ({ unknown }) => unknown.reason).values()].map((group) => {
    const [{ unknown }] = group;
    const objects = `${counted(group.length, 'object')} (${someOf(group.map(({ name }) => name))})`;
    return { ...problemOf(unknown), message: `${objects} could not be compared: ${unknown.message}` };
  });
}
