import type { KubeObject } from 'evenkeel';

import type { Acceptance } from '../../../gateway/rules/translation.js';
import type { Condition } from './resources.js';

export interface Verdict {
  reason: Acceptance['reason'] | 'Invalid';
  message: string;
}

export const ACCEPTED: Verdict = { reason: 'Accepted', message: 'Accepted' };

/** A condition that says the same in other words is left alone, so that taking over rewrites no status. */
export function nextConditions(
  { metadata }: KubeObject,
  before: Condition[],
  verdict: Verdict,
  now: string,
): Condition[] {
  const { generation = 1 } = metadata;
  const status = verdict.reason === 'Accepted' ? 'True' : 'False';
  const old = before.find(({ type }) => type === 'Accepted');
  const observed = old?.observedGeneration ?? 0;
  const isCurrent = observed === generation && old?.status === status && old.reason === verdict.reason;
  if (isCurrent || observed > generation) return before;
  const lastTransitionTime = old?.status === status ? old.lastTransitionTime : now;
  return [{ type: 'Accepted', status, ...verdict, observedGeneration: generation, lastTransitionTime }];
}
