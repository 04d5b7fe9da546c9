import type { Finding } from 'evenkeel';

/** A finding that holds from one time until another, in milliseconds since the epoch. Unset means always. */
export interface Dated {
  finding: Finding;
  from?: number;
  until?: number;
}

/** The findings that hold at `now`, and when that next changes. */
export function asOf(all: readonly Dated[], now: number): { findings: Finding[]; changesAt?: number } {
  const holding = all.filter(({ from = -Infinity, until = Infinity }) => from <= now && now < until);
  const times = all.flatMap(({ from = -Infinity, until = -Infinity }) => [from, until]).filter((time) => time > now);
  const changesAt = times.length > 0 ? Math.min(...times) : undefined;
  return { findings: holding.map(({ finding }) => finding), changesAt };
}

/** This many findings of one object are enough to act on. */
export const MOST_FINDINGS = 10;
