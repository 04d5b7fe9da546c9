import type { Problem } from '../../../engine/rules/fault.js';
import { recordOf } from '../../../engine/rules/guard-record.js';
import {
  admittedBy,
  APPROVAL,
  decideGuard,
  type Deletion,
  type GuardDecision,
  type Guarded,
  heldDeletions,
} from '../../../engine/rules/guard.js';
import { blocked, type Outcome } from '../../../engine/rules/outcome.js';
import { pauseOf } from '../../../engine/rules/pause.js';
import type { Portion } from '../../../engine/rules/portion.js';
import { isDeleting } from '../../../engine/rules/kubernetes/object.js';
import { type Goal, goalOf } from './goal.js';
import {
  deletionsIn,
  type IsIncurable,
  type NamespacePlan,
  ownChildren,
  planNamespace,
  restrain,
  type Restraints,
  type Site,
} from './namespace-plan.js';
import { CHILDREN, type Parent } from './resources.js';
import { type Rollout, rolloutOf, type WaveClock, wavesIn } from './rollout.js';
import { heldIn } from './status.js';

/** All that is known before any namespace has been read. */
export interface Situation {
  parentName: string;
  parent: Parent | undefined;
  defaultLimit: Portion | undefined;
  isIncurable?: IsIncurable;
  /** The parent is being deleted along with its CRD. Only the step that decides the guard asks this. */
  isUninstalled?: boolean;
  now: number;
}

/** The decisions that need the whole of a pass in view. */
export interface Assessment {
  goal: Goal;
  /** One for each site, with what is held back marked. */
  plans: NamespacePlan[];
  pause?: Outcome;
  guard?: GuardDecision;
  /** What the status is to say that the guard holds. */
  held?: string;
  rollout?: Rollout;
  /** How the pass must end even if every namespace goes well. */
  hold?: Outcome;
}

export interface AssessOptions {
  clock?: WaveClock;
  /** The sites are only some of the namespaces, so the status must say how many children there are. */
  isPartial?: boolean;
}

export function assess(situation: Situation, sites: Site[], { clock, isPartial }: AssessOptions = {}): Assessment {
  const { parentName, parent, isIncurable, now } = situation;
  const goal = goalOf(parentName, parent);
  const wanted = sites.map((site) => planNamespace(goal, site, isIncurable));

  const pause = parent && pauseOf(parent, now);
  const rollout = goal.kind === 'serve' ? rolloutOf(goal, wanted, now, clock) : undefined;
  const guarded = guardedOf(situation);
  const listed = isPartial ? (parent?.status?.provisionedNamespaces?.length ?? 0) : 0;
  const total = Math.max(listed, sites.flatMap((site) => ownChildren(goal, site)).length);
  const cause = causeOf(situation);
  const deletions = deletionsIn(goal, sites, cause);
  const isDeciding = guarded && !pause && (goal.kind === 'serve' || goal.kind === 'clear');
  const decision = isDeciding ? decideGuard(guarded, deletions, total, CHILDREN.kind) : undefined;
  const guard = decision?.held && cause === 'missing' ? { ...decision, held: uninstalled(decision.held) } : decision;

  const restraints = restraintsOf(situation, goal, sites, rollout?.openWaves);
  const plans = wanted.map((plan) => restrain(plan, { ...restraints, ...(guard && { admits: guard.admits }) }));
  const shut = guard?.held && blocked(guard.held, rollout?.outcome?.retryAfterMs);
  const hold = pause ?? shut ?? rollout?.outcome ?? (goal.problem && blocked(goal.problem));
  const held = guard ? guard.held?.message : heldIn(parent?.status);
  return { goal, plans, pause, guard, held, rollout, hold };
}

/** A Helm value can remove the CRD, and every parent with it. Nobody has then ordered the children's deletion. */
function causeOf({ parent, isUninstalled }: Situation): Deletion['cause'] {
  if (!parent || !isDeleting(parent)) return 'implied';
  return isUninstalled || recordOf(parent).holds === 'missing' ? 'missing' : 'ordered';
}

function uninstalled(held: Problem): Problem {
  return {
    ...held,
    message: `the ClusterExternalSecret CRD is being deleted, so ${held.message}`,
    fix: 'To keep them, delete this object again with "kubectl delete --cascade=orphan". Otherwise run "evenkeel approve".',
  };
}

/**
 * What holds steps back, going by the parent as it stands.
 * @param openWaves From the pass's assessment. Unset when that found no rollout under way.
 */
export function restraintsOf(
  situation: Situation,
  goal: Goal,
  sites: Site[],
  openWaves: number | undefined,
): Restraints {
  const { parent, now } = situation;
  const guarded = guardedOf(situation);
  const hasWaves = goal.kind === 'serve' && goal.waves !== undefined;
  const open = hasWaves
    ? new Set(
        wavesIn(goal, sites)
          .slice(0, openWaves ?? 0)
          .flat(),
      )
    : undefined;
  return {
    isPaused: parent !== undefined && pauseOf(parent, now) !== undefined,
    admits: guarded ? admittedBy(guarded, deletionsIn(goal, sites, causeOf(situation))) : () => true,
    isInOpenWave: (namespace) => open?.has(namespace) ?? true,
  };
}

/** `kubectl replace` wipes the guard's record but not the status, which is no longer written once deletion has begun. */
export function guardedOf({ parent, defaultLimit, now }: Situation): Guarded | undefined {
  if (!parent) return undefined;
  return { object: parent, defaultLimit, now, wasShut: !isDeleting(parent) && heldIn(parent.status) !== undefined };
}

/** Whether the guard holds something or has an approval to judge. Either takes every child in view. */
export function isGuardBusy(parent: Parent): boolean {
  return (heldDeletions(parent) ?? heldIn(parent.status) ?? parent.metadata.annotations?.[APPROVAL]) !== undefined;
}
