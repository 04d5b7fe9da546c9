import { expect, test } from 'vitest';

import { WriteWars } from '../../../engine/rules/write-war.js';

/** When we write, in seconds, against a rival that undoes each write after `rivalSeconds`. */
function writeTimes(rivalSeconds: number, writes: number, keyOf: (write: number) => string = () => 'same') {
  const wars = new WriteWars();
  const times: number[] = [];
  for (let now = 0; times.length < writes; now += rivalSeconds * 1000) {
    const key = keyOf(times.length);
    now += wars.waitBefore(key, now);
    expect(wars.waitBefore(key, now)).toBe(0);
    wars.noteWritten(key, now);
    times.push(now / 1000);
  }
  return times;
}

test('a write that keeps being undone is made three times, then after waits that double up to ten minutes', () => {
  expect(writeTimes(1, 10)).toEqual([0, 1, 2, 22, 62, 142, 302, 622, 1222, 1822]);
});

test('occasional hand edits are undone at once', () => {
  expect(writeTimes(30, 6)).toEqual([0, 30, 60, 90, 120, 150]);
});

test('different writes hold each other back in no way', () => {
  expect(writeTimes(1, 6, String)).toEqual([0, 1, 2, 3, 4, 5]);
});
