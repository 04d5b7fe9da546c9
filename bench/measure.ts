import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

import pMap from 'p-map';

import { lastLines } from '../sandbox/child.js';
import type { Service } from '../sandbox/service.js';
import { median } from './figures.js';

/** As many requests as the floor has in flight. */
const CONCURRENCY = 32;

/** Longer than a run lingers, so that what follows starts from rest. */
const REST_MS = 2000;

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function rest(): Promise<void> {
  return sleep(REST_MS);
}

/** The median of a few measurements, `gapMs` apart. */
export async function medianOf(count: number, gapMs: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = [];
  while (values.length < count) {
    values.push(await measure());
    await sleep(gapMs);
  }
  return median(values);
}

/** Each round starts with another side, so that none always follows the same one. */
export async function takeTurns<Side>(
  rounds: number,
  sides: Side[],
  turn: (side: Side) => Promise<void>,
): Promise<void> {
  for (let round = 0; round < rounds; round++) {
    const first = round % sides.length;
    for (const side of [...sides.slice(first), ...sides.slice(0, first)]) await turn(side);
  }
}

export function inParallel<Item, Result>(
  items: Item[],
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  return pMap(items, work, { concurrency: CONCURRENCY });
}

export function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => nameAt(prefix, index));
}

export function nameAt(prefix: string, index: number): string {
  return `${prefix}-${String(index).padStart(5, '0')}`;
}

export function residentMegabytes(...services: Service[]): number {
  // ps leaves out a process that has ended, which would make its side look smaller.
  const ended = services.find(({ running }) => !running);
  if (ended) {
    throw new Error(`${ended.name} ended before its memory was measured. Its log ends:\n${lastLines(ended.log(), 10)}`);
  }
  const pids = services.map(({ pid }) => pid).join(',');
  const kibibytes = execFileSync('ps', ['-o', 'rss=', '-p', pids], { encoding: 'utf8' }).trim().split(/\s+/);
  return (kibibytes.reduce((sum, amount) => sum + Number(amount), 0) * 1024) / 1e6;
}
