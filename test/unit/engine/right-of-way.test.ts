import { setImmediate as turn } from 'node:timers/promises';

import { afterEach, beforeEach, expect, test, vi } from 'vitest';

import { RightOfWay } from '../../../activities/engine/right-of-way.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

const stateOf = (waiting) => Promise.race([waiting.then(() => 'begun'), turn('waiting')]);

test('a write waits for a quick step, and for the gap in which the next one may come', async () => {
  const road = new RightOfWay();
  expect(await stateOf(road.give())).toBe('begun');

  let finish;
  const step = road.take(() => new Promise((resolve) => (finish = resolve)));
  expect(await stateOf(road.give())).toBe('waiting');
  finish();
  await step;
  const write = road.give();
  expect(await stateOf(write)).toBe('waiting');

  vi.advanceTimersByTime(50);
  await expect(write).resolves.toBeUndefined();
});

test('a step that hangs delays a write, and does not stop it', async () => {
  const road = new RightOfWay();
  void road.take(() => new Promise(() => undefined));
  const write = road.give();
  vi.advanceTimersByTime(400);
  await expect(write).resolves.toBeUndefined();
});

test('a step that fails leaves the way free', async () => {
  const road = new RightOfWay();
  await expect(road.take(() => Promise.reject(new Error('refused')))).rejects.toThrow('refused');
  vi.advanceTimersByTime(50);
  expect(await stateOf(road.give())).toBe('begun');
});
