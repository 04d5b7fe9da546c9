import { expect, test } from 'vitest';

import { describeChanges, mergeSummaries, summarize } from '../../../engine/rules/changes.js';

const updates = (...names: string[]) => summarize(names.map((name) => ({ action: 'update', kind: 'Ingress', name })));

test('an object that is written twice counts once', () => {
  expect(describeChanges(mergeSummaries(updates('a', 'b'), updates('a')))).toBe('update 2 Ingresses');
});

test('a summary counts every change, and names only a few', () => {
  const names = Array.from({ length: 1000 }, (_, index) => `n${index}`);
  expect(updates(...names)).toEqual([
    { action: 'update', kind: 'Ingress', count: 1000, names: names.slice(0, 5), fields: [] },
  ]);
});
