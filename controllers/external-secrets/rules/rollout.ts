import { blocked, keyOf, type Outcome, waiting } from 'evenkeel/engine';

import { digestOf } from '../../../util/digest.js';
import { formatDuration } from '../../../util/duration.js';
import { counted, someOf } from '../../../util/text.js';
import type { Provisioning } from './desired-state.js';
import { syncStateOf } from './health.js';
import {
  changesLiveChild,
  isSelected,
  type NamespacePlan,
  type NamespaceState,
  waitsForSecretOf,
  wantedChild,
} from './namespace-plan.js';
import { splitIntoWaves } from './waves.js';

// A change of a child's status wakes no run, so a rollout and a rename poll.
const POLL_MS = 2000;
const HALTED_POLL_MS = 10_000;

const SYNC_FAILURE_FIX = "Read those ExternalSecrets' Events, then correct or revert the change.";

/** Records when a wave became the current one. A rollout remembers nothing else, and losing this only restarts the wait. */
export interface WaveClock {
  /** Identifies the change and the wave. */
  turn: string;
  since: number;
}

export interface Rollout {
  /** This many waves, counted from the first, may be written now. */
  openWaves: number;
  /** The pass ends this way once they are written. It is unset when that finishes the rollout. */
  outcome?: Outcome;
  clock?: WaveClock;
}

export function wavesIn(desired: Provisioning, states: NamespaceState[]): string[][] {
  const selected = states.flatMap((state) => (state.namespace && isSelected(desired, state) ? [state.namespace] : []));
  return desired.waves ? splitIntoWaves(desired.waves, selected) : [];
}

/**
 * Works out from the children alone how far a rollout has come. The current wave is the first with a child that is
 * outdated or has not synced. `plans` must cover every namespace.
 */
export function rolloutOf(
  desired: Provisioning,
  plans: NamespacePlan[],
  now: number,
  clock?: WaveClock,
): Rollout | undefined {
  const outdated = new Set(plans.filter(changesLiveChild).map(({ state }) => state.name));
  if (!desired.waves || outdated.size === 0) return undefined;

  const plansByName = new Map(plans.map((plan) => [plan.state.name, plan]));
  const states = plans.map(({ state }) => state);
  const waves = wavesIn(desired, states);
  const unsyncedIn = (wave: string[]): UnsyncedChild[] =>
    wave.flatMap((name) => {
      const plan = plansByName.get(name);
      return !plan || plan.result === 'foreign' || outdated.has(name) ? [] : unsyncedChildOf(desired, plan);
    });

  const index = waves.findIndex((wave) => wave.some((name) => outdated.has(name)) || unsyncedIn(wave).length > 0);
  const wave = waves[index] ?? [];
  const due = wave.filter((name) => outdated.has(name)).length;
  const total = waves.flat().length;
  const updated = total - outdated.size;
  const progress = (count: number): string => `wave ${index + 1} of ${waves.length}, ${count} of ${total} up to date`;
  const rollingOut = (count: number, detail: string, waitMs = POLL_MS): Outcome => {
    const fix = 'Wait, or remove the annotation evenkeel.dev/waves to finish at once.';
    return waiting({ reason: 'RollingOut', message: `${progress(count)}: ${detail}`, fix }, waitMs);
  };

  if (due > 0) {
    const turn = `${digestOf(desired.template)}/${index}`;
    const since = clock?.turn === turn ? clock.since : now;
    const { waitMs } = desired.waves;
    const leftMs = index === 0 ? 0 : since + waitMs - now;
    if (leftMs > 0) {
      const detail = `starts at ${new Date(now + leftMs).toISOString()}, ${formatDuration(waitMs)} after the last`;
      const outcome = rollingOut(updated, detail, Math.min(leftMs, HALTED_POLL_MS));
      return { openWaves: 0, clock: { turn, since }, outcome };
    }
    const detail = `waiting for ${counted(due, 'ExternalSecret')} to be Ready`;
    const outcome = due < outdated.size ? rollingOut(updated + due, detail) : undefined;
    return { openWaves: index + 1, clock: { turn, since }, outcome };
  }

  const unsynced = unsyncedIn(wave);
  const failing = unsynced.filter(({ isFailing }) => isFailing).map(({ key }) => key);
  if (failing.length === 0) {
    const detail = `waiting for ${someOf(unsynced.map(({ key }) => key))} to be Ready`;
    return { openWaves: 0, outcome: rollingOut(updated, detail) };
  }
  const halted = {
    reason: 'WaveFailed',
    message: `${progress(updated)}: halted, because the sync fails for ${someOf(failing, failing.length, 5)}`,
    fix: SYNC_FAILURE_FIX,
  };
  return { openWaves: 0, outcome: blocked(halted, HALTED_POLL_MS) };
}

/** Says how the pass ends while children of an earlier name wait for the new ones to sync. */
export function renameOutcomeOf(desired: Provisioning, plans: NamespacePlan[]): Outcome | undefined {
  const renaming = plans.filter(({ writes }) => writes.some(({ heldBy }) => heldBy === 'replacement'));
  if (renaming.length === 0) return undefined;
  const stays = `the old ExternalSecret stays in ${counted(renaming.length, 'namespace')}`;
  const failing = renaming.flatMap((plan) => unsyncedChildOf(desired, plan)).filter(({ isFailing }) => isFailing);
  if (failing.length === 0) {
    const fix = 'If this lasts, check that External Secrets Operator is running.';
    return waiting({ reason: 'Renaming', message: `${stays} until the new one is Ready`, fix }, POLL_MS);
  }
  const message = `${stays}, because the sync fails for ${someOf(failing.map(({ key }) => key))}`;
  return blocked({ reason: 'RenameFailed', message, fix: SYNC_FAILURE_FIX }, HALTED_POLL_MS);
}

interface UnsyncedChild {
  key: string;
  isFailing: boolean;
}

/** Returns the namespace's wanted child, unless it has synced. One that is missing or terminating counts as syncing. */
function unsyncedChildOf(desired: Provisioning, { state, result }: NamespacePlan): UnsyncedChild[] {
  const child = result === 'provisioned' ? wantedChild(desired, state) : undefined;
  const isTakingOver = child && state.externalSecrets.some((old) => old !== child && waitsForSecretOf(child, old));
  const sync = child && !isTakingOver ? syncStateOf(child) : 'syncing';
  const key = keyOf({ namespace: state.name, name: desired.template.name });
  return sync === 'synced' ? [] : [{ key, isFailing: sync === 'failing' }];
}
