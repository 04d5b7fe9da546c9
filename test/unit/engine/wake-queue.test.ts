import { afterEach, beforeEach, expect, test, vi } from 'vitest';

import { WakeQueue } from '../../../engine/watcher/wake-queue.js';

const target = { kind: 'Ingress', namespace: 'shop', name: 'store' };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queueOf(send = async () => {}) {
  const sent = [];
  const queue = new WakeQueue(async (to, wake) => {
    await send();
    sent.push({ name: to.name, ...wake });
  });
  return { queue, sent };
}

test('the first wake of a key goes at once, and those that follow it are merged', async () => {
  const { queue, sent } = queueOf();
  queue.add(target, { scope: ['a'] });
  await vi.advanceTimersByTimeAsync(0);
  expect(sent).toMatchObject([{ scope: ['a'] }]);

  queue.add(target, { scope: ['b'] });
  queue.add(target, { scope: ['c', 'b'] });
  await vi.runAllTimersAsync();

  expect(sent).toMatchObject([{ scope: ['a'] }, { scope: ['b', 'c'] }]);
  expect(queue.size).toBe(0);
});

test('a wake is kept, with the time of its first cause, until a send succeeds', async () => {
  let isDown = true;
  const { queue, sent } = queueOf(async () => {
    if (isDown) throw new Error('down');
  });
  const at = Date.now();
  queue.add(target, { causes: ['first'], scope: ['a'] });
  await vi.advanceTimersByTimeAsync(600_000);
  queue.add(target, { causes: ['second'], scope: ['b'] });

  isDown = false;
  await vi.advanceTimersByTimeAsync(3000);

  expect(sent).toMatchObject([{ causes: ['first', 'second'], scope: ['a', 'b'], at }]);
});

test('ten thousand events on one object become a few dozen signals', async () => {
  const { queue, sent } = queueOf();
  for (let event = 0; event < 10_000; event++) {
    queue.add(target, { causes: [`event ${event}`] });
    await vi.advanceTimersByTimeAsync(1);
  }
  await vi.runAllTimersAsync();

  expect(sent.length).toBeLessThan(50);
  expect(sent.at(-1).causes).toContain('event 9999');
});

test('closing does not wait for a server that is away', async () => {
  const { queue } = queueOf(() => Promise.reject(new Error('down')));
  queue.add(target, {});
  const closed = queue.close();
  await vi.runAllTimersAsync();
  await closed;
  expect(queue.size).toBe(0);
});
