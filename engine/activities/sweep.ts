import { setTimeout as sleep } from 'node:timers/promises';

import pMap from 'p-map';

import type { Runs } from '../clients/temporal/runs.js';
import { MOST_OWN_RUNS } from '../rules/batch.js';
import type { Target } from '../rules/kubernetes/ref.js';
import { needsPass, type ObjectPlan } from '../rules/plan.js';
import { type RunStatus, workflowIdOf } from '../rules/run.js';
import { type MergedWake, mergeWakes, readWake, signalOf, type WakeRequest } from '../rules/wake.js';
import { controllerOff } from './activities.js';
import { attemptSignal, type Implemented } from './attempt.js';

/** Runs that only have a problem to report are woken this far apart, so that hundreds of them delay no real change. */
const REPORT_GAP_MS = 400;
/** The next sweep wakes the rest. */
const MOST_REPORTS = 1000;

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

      const open = await openRuns(runs, sweepable.kinds);
      const wakes = new Map<string, { target: Target; work: MergedWake; isUrgent: boolean }>();
      const add = ({ target, ...wake }: WakeRequest, cause: string, isUrgent: boolean): void => {
        const id = workflowIdOf(target);
        const earlier = wakes.get(id);
        const work = mergeWakes(earlier?.work, readWake({ causes: [cause], ...wake }));
        wakes.set(id, { target, work, isUrgent: isUrgent || earlier?.isUrgent === true });
      };

      let compared = 0;
      const troubled = new Set<string>();
      for await (const plan of sweepable.plan()) {
        compared++;
        if (!needsPass(plan)) continue;
        troubled.add(workflowIdOf(plan.target));
        const requests = plan.wakes ?? [{ target: plan.target }];
        const hasWrites = plan.unknown !== undefined || plan.changes.some(({ heldBy }) => heldBy === undefined);
        for (const wake of requests) {
          // When another run makes an object's writes, its own has only its problems to report.
          const isReport =
            workflowIdOf(wake.target) === workflowIdOf(plan.target) && (!hasWrites || requests.length > 1);
          if (!isReport || !shows(open.get(workflowIdOf(wake.target)), plan))
            add(wake, 'the sweep found a difference', !isReport);
        }
      }
      for (const [id, { object, state }] of open) {
        // A run whose cause went away while no watcher was up would otherwise stay open until its own slow recheck.
        const isStuck = (state === 'Blocked' || state === 'Paused') && !troubled.has(id) && !wakes.has(id);
        if (isStuck) add({ target: object }, 'the sweep found nothing wrong any more', false);
      }

      const send = ({ target, work }: { target: Target; work: MergedWake }) => runs.wake(target, signalOf(work));
      const urgent = [...wakes.values()].filter(({ isUrgent }) => isUrgent);
      const reports = [...wakes.values()].filter(({ isUrgent }) => !isUrgent).slice(0, MOST_REPORTS);
      await pMap(urgent, send, { concurrency: 8 });
      for (const [index, report] of reports.entries()) {
        if (index >= MOST_OWN_RUNS) await sleep(REPORT_GAP_MS, undefined, { signal: attemptSignal() });
        await send(report);
      }
      return { compared, woken: urgent.length + reports.length };
    },
  };
}

/** Whether a run is already blocked on one of the plan's problems. It looks again by itself. */
function shows(run: RunStatus | undefined, { problems }: ObjectPlan): boolean {
  return run?.state === 'Blocked' && problems.some(({ message }) => run.message.includes(message));
}

async function openRuns(runs: Runs, kinds: string[]): Promise<Map<string, RunStatus>> {
  // Listing is rate-limited and may be forbidden, so convergence never depends on it.
  const open = await runs.listOpen(kinds).catch(() => []);
  return new Map(open.map((status) => [workflowIdOf(status.object), status]));
}
