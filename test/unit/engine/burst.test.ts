import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

import { Batcher } from '../../../engine/watcher/batcher.js';
import { Burst } from '../../../engine/watcher/burst.js';

const keys = (count: number) => Array.from({ length: count }, (_, index) => `team/object-${index}`);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('the eleventh object with no quiet second before it begins a burst, and a quiet second ends it', () => {
  const burst = new Burst();
  const verdicts = keys(12).map((key) => {
    vi.advanceTimersByTime(900);
    return burst.add([key]);
  });
  expect(verdicts).toEqual([...Array(10).fill(false), true, true]);

  vi.advanceTimersByTime(1001);
  expect(burst.add(['team/late'])).toBe(false);
});

test('one change that concerns many objects is a burst for all of them', () => {
  expect([new Burst().add(keys(10)), new Burst().add(keys(11))]).toEqual([false, true]);
});

test('one object that keeps changing is no burst', () => {
  const burst = new Burst();
  expect(keys(50).map(() => burst.add(['team/busy']))).not.toContain(true);
});

test('a change that concerns no object does not keep a burst going', () => {
  const burst = new Burst();
  burst.add(keys(11));
  vi.advanceTimersByTime(600);
  expect(burst.add([])).toBe(false);
  vi.advanceTimersByTime(600);
  expect(burst.add(['team/late'])).toBe(false);
});

test.each([
  [10, 15],
  [100, 40],
])('of 40 objects in as many namespaces, %i ms apart, %i keep their own runs', (gapMs, ownRuns) => {
  const burst = new Burst();
  const alone = keys(40).filter((key, index) => {
    vi.advanceTimersByTime(gapMs);
    return !burst.add([`${index}-${key}`]);
  });
  expect(alone).toHaveLength(ownRuns);
});

describe('a kind that has a batch', () => {
  function woken(count: number, areNew: boolean) {
    const wakes = [];
    const batcher = new Batcher('Pool', {
      wake: ({ kind, name }, _cause, scope = [], only = '') =>
        wakes.push([kind, name, ...scope, only].join(' ').trim()),
    });
    for (let index = 0; index < count; index++) {
      batcher.add({ objects: [{ namespace: 'team', name: `object-${index}` }], cause: 'a test', areNew });
    }
    const atOnce = wakes.splice(0);
    vi.runAllTimers();
    return { atOnce, later: wakes };
  }

  test('wakes a few objects by their own runs, and the first of them at once', () => {
    expect(woken(3, true)).toEqual({ atOnce: ['Pool object-0'], later: ['Pool object-1', 'Pool object-2'] });
  });

  test('gives all but the first object of a burst to the batch', () => {
    const later = keys(12).map((key) => `PoolBatch all ${key}`);
    expect(woken(12, true)).toEqual({ atOnce: ['Pool object-0'], later: later.slice(1) });
  });

  test('holds a burst that is still growing, but for no more than about 2 s', () => {
    const wokenAt: number[] = [];
    const start = Date.now();
    const batcher = new Batcher('Pool', { wake: () => wokenAt.push(Date.now() - start) });
    for (let index = 0; index < 300; index++) {
      batcher.add({ objects: [{ namespace: 'team', name: `object-${index}` }], cause: 'a test', areNew: true });
      vi.advanceTimersByTime(10);
    }
    expect([...new Set(wokenAt)]).toEqual([0, 2000]);
  });

  test('also tells the runs that such objects may have open', () => {
    expect(woken(12, false).later).toContain('Pool object-11 ifOpen');
  });
});
