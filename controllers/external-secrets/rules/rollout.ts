import { digestOf } from '../../../engine/rules/digest.js';
import { formatDuration } from '../../../engine/rules/duration.js';
import { blocked, type Outcome, waiting } from '../../../engine/rules/outcome.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
import { counted, someOf } from '../../../engine/rules/text.js';
import { healthOf } from './child-health.js';
import type { ServeGoal } from './goal.js';
import { isRolledOut, isTarget, type NamespacePlan, ownChildren, type Site } from './namespace-plan.js';
import { splitIntoWaves } from './waves.js';

/** A child's status wakes nothing, so a rollout looks for itself. */
const POLL_MS = 2000;
const HALTED_POLL_MS = 10_000;

/** When a wave's turn came. It is all that a rollout remembers, and losing it only restarts the wait. */
export interface WaveClock {
  /** Identifies the change and the wave. */
  turn: string;
  since: number;
}

export interface Rollout {
  /** How many waves, from the first, may be written now. */
  openWaves: number;
  /** How the pass ends once they have been. Unset when that finishes the rollout. */
  outcome?: Outcome;
  clock?: WaveClock;
}

export function wavesIn(goal: ServeGoal, sites: Site[]): string[][] {
  const targets = sites.flatMap((site) => (site.namespace && isTarget(goal, site) ? [site.namespace] : []));
  return goal.waves ? splitIntoWaves(goal.waves, targets) : [targets.map(({ metadata }) => metadata.name)];
}

/**
 * Works out from the children alone how far a rollout has come: the current wave is the first with a child that is
 * outdated or not ready. `plans` must cover every namespace.
 */
export function rolloutOf(
  goal: ServeGoal,
  plans: NamespacePlan[],
  now: number,
  clock?: WaveClock,
): Rollout | undefined {
  const outdated = new Set(plans.filter(isRolledOut).map(({ site }) => site.name));
  if (!goal.waves || outdated.size === 0) return undefined;

  const planOf = new Map(plans.map((plan) => [plan.site.name, plan]));
  const waves = wavesIn(
    goal,
    plans.map(({ site }) => site),
  );
  const unreadyIn = (wave: string[]): { key: string; isFailing: boolean }[] =>
    wave.flatMap((name) => {
      const plan = planOf.get(name);
      if (!plan || plan.standing === 'foreign' || outdated.has(name)) return [];
      const [child] = ownChildren(goal, plan.site);
      const health = child ? healthOf(child) : 'syncing';
      const key = keyOf({ namespace: name, name: goal.template.name });
      return health === 'ready' ? [] : [{ key, isFailing: health === 'failing' }];
    });

  const index = waves.findIndex((wave) => wave.some((name) => outdated.has(name)) || unreadyIn(wave).length > 0);
  const wave = waves[index] ?? [];
  const due = wave.filter((name) => outdated.has(name)).length;
  const total = waves.flat().length;
  const progress = (updated: number): string =>
    `wave ${index + 1} of ${waves.length}, ${updated} of ${total} up to date`;
  const inProgress = (updated: number, detail: string, waitMs = POLL_MS): Outcome => {
    const fix = 'Wait, or remove the annotation evenkeel.dev/waves to finish at once.';
    return waiting({ reason: 'RollingOut', message: `${progress(updated)}: ${detail}`, fix }, waitMs);
  };
  const updated = total - outdated.size;

  const turn = `${digestOf(goal.template)}/${index}`;
  const since = clock?.turn === turn ? clock.since : now;
  if (due > 0) {
    const leftMs = index === 0 ? 0 : since + goal.waves.waitMs - now;
    if (leftMs > 0) {
      const detail = `starts at ${new Date(now + leftMs).toISOString()}, ${formatDuration(goal.waves.waitMs)} after the last`;
      return {
        openWaves: 0,
        clock: { turn, since },
        outcome: inProgress(updated, detail, Math.min(leftMs, HALTED_POLL_MS)),
      };
    }
    const detail = `waiting for ${counted(due, 'ExternalSecret')} to be Ready`;
    const outcome = due < outdated.size ? inProgress(updated + due, detail) : undefined;
    return { openWaves: index + 1, clock: { turn, since }, outcome };
  }

  const unready = unreadyIn(wave);
  const failing = unready.filter(({ isFailing }) => isFailing).map(({ key }) => key);
  if (failing.length === 0) {
    return {
      openWaves: 0,
      outcome: inProgress(updated, `waiting for ${someOf(unready.map(({ key }) => key))} to be Ready`),
    };
  }
  const halted = {
    reason: 'WaveFailed',
    message: `${progress(updated)}: halted, because the sync fails for ${someOf(failing, failing.length, 5)}`,
    fix: "Read those ExternalSecrets' Events, then correct or revert the change.",
  };
  return { openWaves: 0, outcome: blocked(halted, HALTED_POLL_MS) };
}
