import pMap from 'p-map';

import type { Runs } from '../../clients/temporal/runs.js';
import { needsPass, type ObjectPlan } from '../../rules/engine/plan.js';
import { workflowIdOf } from '../../rules/engine/run.js';
import { mergeWork, type WakeRequest, wakeOf, type Work, workOf } from '../../rules/engine/work.js';
import type { Target } from '../../rules/kubernetes/ref.js';
import { controllerOff } from './activities.js';
import type { Implemented } from './attempt.js';

export interface Sweepable {
  kinds: string[];
  plan(): AsyncIterable<ObjectPlan>;
}

export interface SweepActivities {
  sweepController(input: { controller: string }): Promise<{ compared: number; woken: number }>;
}

export function sweepActivities(runs: Runs, controllers: ReadonlyMap<string, Sweepable>): Implemented<SweepActivities> {
  return {
    async sweepController({ controller }) {
      const sweepable = controllers.get(controller);
      if (!sweepable) throw controllerOff();

      const wakes = new Map<string, { target: Target; work: Work }>();
      const add = ({ target, ...wake }: WakeRequest, cause: string): void => {
        const id = workflowIdOf(target);
        wakes.set(id, { target, work: mergeWork(wakes.get(id)?.work, workOf({ causes: [cause], ...wake })) });
      };

      let compared = 0;
      for await (const plan of sweepable.plan()) {
        compared++;
        if (!needsPass(plan)) continue;
        for (const wake of plan.wakes ?? [{ target: plan.target }]) add(wake, 'the sweep found a difference');
      }
      for (const target of await stuckRuns(runs, sweepable.kinds)) {
        if (!wakes.has(workflowIdOf(target))) add({ target }, 'the sweep found nothing wrong any more');
      }

      await pMap(wakes.values(), ({ target, work }) => runs.wake(target, wakeOf(work)), { concurrency: 8 });
      return { compared, woken: wakes.size };
    },
  };
}

/** A run whose cause went away while no watcher was up would otherwise stay open until its own slow recheck. */
async function stuckRuns(runs: Runs, kinds: string[]): Promise<Target[]> {
  try {
    const open = await runs.listOpen(kinds);
    return open.filter(({ state }) => state === 'Blocked' || state === 'Paused').map(({ object }) => object);
  } catch {
    // Listing is rate-limited and may be forbidden, so convergence never depends on it.
    return [];
  }
}
