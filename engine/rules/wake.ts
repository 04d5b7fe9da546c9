import { isObject } from '../../util/json.js';
import { truncate } from '../../util/text.js';
import { type ChangeSummary, mergeSummaries, readSummary } from './changes.js';
import type { Target } from './kubernetes/ref.js';

export const MAX_SCOPE_KEYS = 200;
const MAX_KEY_LENGTH = 400;
const MAX_CAUSES = 5;

/** Where a pass should look. It may narrow what the pass reads, never what it decides. */
export interface Scope {
  everything: boolean;
  /** The controller's own keys. Beside `everything` they are hints, and some may have been dropped. */
  keys: string[];
}

/** What the `wake` signal carries. Every field is optional, and an empty one asks for a full pass. */
export interface Wake {
  /** Why, for people. Nothing branches on it. */
  causes?: string[];
  /** None, or more than 200, means everything. */
  scope?: string[];
  /** Look everywhere, even though `scope` has keys. */
  everything?: boolean;
  /** When the first cause was seen, in epoch milliseconds. */
  at?: number;
  only?: WakeCondition;
  /** Writes that were made outside the run, for its record. Beside these, no scope means that no pass is asked for. */
  changes?: ChangeSummary;
}

/**
 * `ifOpen` starts no run. `ifUntroubled` is dropped by a run that already shows a problem, so that two runs which
 * report to each other do not wake each other for ever.
 */
export type WakeCondition = 'ifOpen' | 'ifUntroubled';

export interface WakeRequest extends Wake {
  target: Target;
}

/** Any number of wakes, merged. Its size is bounded. */
export interface MergedWake extends Scope {
  causes: string[];
  at?: number;
  only?: WakeCondition;
  changes?: ChangeSummary;
}

/** Anyone may send a signal, so this takes any value. What it cannot read, it answers with a full pass. */
export function readWake(wake: unknown): MergedWake {
  const { causes, scope, everything, at, only, changes: given } = isObject(wake) ? wake : {};
  const changes = readSummary(given);
  const keys = textsIn(scope).filter((key) => key.length <= MAX_KEY_LENGTH);
  const isWhole = Array.isArray(scope) ? keys.length > 0 && keys.length === scope.length : changes.length > 0;
  return {
    ...mergeScopes({ everything: everything === true || !isWhole, keys }),
    causes: mergeCauses(textsIn(causes).map((cause) => truncate(cause, 200))),
    ...(typeof at === 'number' && Number.isFinite(at) && { at }),
    ...((only === 'ifOpen' || only === 'ifUntroubled') && { only }),
    ...(changes.length > 0 && { changes }),
  };
}

export function signalOf({ causes, keys, everything, at, only, changes }: MergedWake): Wake {
  const scope = keys.length > 0 ? keys : undefined;
  return {
    causes,
    ...(scope && { scope }),
    ...(everything && (scope ?? changes) && { everything }),
    at,
    only,
    ...(changes && { changes }),
  };
}

/** False for work that only adds to a run's record. */
export function asksForPass({ everything, keys }: Scope): boolean {
  return everything || keys.length > 0;
}

export function mergeWakes(earlier: MergedWake | undefined, later: MergedWake): MergedWake {
  if (!earlier) return later;
  return {
    ...mergeScopes(earlier, later),
    causes: mergeCauses(earlier.causes, later.causes),
    at: earlier.at ?? later.at,
    only: earlier.only === later.only ? later.only : undefined,
    ...((earlier.changes ?? later.changes) && { changes: mergeSummaries(earlier.changes ?? [], later.changes ?? []) }),
  };
}

export function mergeScopes(...scopes: Scope[]): Scope {
  const keys = [...new Set(scopes.flatMap((scope) => scope.keys))];
  return {
    everything: keys.length > MAX_SCOPE_KEYS || scopes.some((scope) => scope.everything),
    keys: keys.slice(0, MAX_SCOPE_KEYS),
  };
}

/** Keeps the first cause, which started the run, and the latest few. */
export function mergeCauses(...lists: string[][]): string[] {
  const causes = [...new Set(lists.flat())];
  return causes.length <= MAX_CAUSES ? causes : [...causes.slice(0, 1), ...causes.slice(1 - MAX_CAUSES)];
}

function textsIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}
