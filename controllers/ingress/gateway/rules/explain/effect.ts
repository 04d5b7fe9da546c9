import type { Evaluation } from '../routing/vars.js';

/** What a plugin does with one request. Its settings can hold credentials, so `says` repeats none of them. */
export type Effect = { says: string } & (
  { effect: 'passes' } | { effect: 'answers'; status: number } | { effect: 'unknown' }
);

export function passes(says: string): Effect {
  return { effect: 'passes', says };
}

export function answers(status: unknown, says: string): Effect {
  return { effect: 'answers', status: Number(status), says };
}

export function unknown(says: string): Effect {
  return { effect: 'unknown', says };
}

export function when({ holds, doubt }: Evaluation, then: Effect, otherwise: Effect): Effect {
  // The doubt does not matter if the request goes on in both cases.
  if (doubt) return then.effect === 'passes' && otherwise.effect === 'passes' ? then : unknown(`depends on ${doubt}`);
  return holds ? then : otherwise;
}
