import { expect, test } from 'vitest';

import { APPROVAL, decideGuard, GUARD_RECORD, MAX_DELETIONS } from '../../../rules/engine/guard.js';

/** An object whose guard decisions are written back to it, as a pass does. */
function guarded(limit: string) {
  const annotations: Record<string, string> = { [MAX_DELETIONS]: limit };
  const object = { metadata: { name: 'parent', generation: 1, annotations } };
  const decide = (deletions: string[], seconds = 0, total = 10) => {
    const decision = decideGuard({ object, defaultLimit: undefined, now: seconds * 1000 }, deletions, total, 'child');
    for (const [key, value] of Object.entries(decision.annotations ?? {})) {
      if (value === null) delete annotations[key];
      else annotations[key] = value;
    }
    return {
      admitted: deletions.filter(decision.admits),
      held: decision.held?.reason,
      writes: decision.annotations !== undefined,
    };
  };
  return { object, annotations, decide };
}

test('the limit is per minute', () => {
  const { decide } = guarded('2');
  expect(decide(['a', 'b'], 0).admitted).toEqual(['a', 'b']);
  expect(decide(['c', 'd'], 60).admitted).toEqual(['c', 'd']);
  expect(decide(['e'], 119)).toMatchObject({ admitted: [], held: 'DeletionsHeld' });
  expect(decide(['e'], 9999)).toEqual({ admitted: [], held: 'DeletionsHeld', writes: false });
});

test('a retried pass does not count its deletions twice', () => {
  const { decide } = guarded('3');
  decide(['a', 'b', 'c']);
  expect(decide(['b', 'c'], 10)).toEqual({ admitted: ['b', 'c'], held: undefined, writes: false });
});

test('a percentage is of what there was before the recent deletions, rounded down', () => {
  const { decide } = guarded('29%');
  expect(decide(['a'], 0, 10).admitted).toEqual(['a']);
  expect(decide(['b'], 1, 9).admitted).toEqual(['b']);
  expect(decide(['c'], 2, 8).held).toBe('DeletionsHeld');
});

test('an approval covers the deletions that were pending, however long they take, and no others', () => {
  const { decide, annotations } = guarded('0');
  decide(['a', 'b']);
  annotations[APPROVAL] = '2@1';
  expect(decide(['a', 'b']).admitted).toEqual(['a', 'b']);
  expect(decide(['b', 'c'], 9999)).toMatchObject({ admitted: ['b'], held: 'DeletionsHeld' });
});

test('an approval is used once', () => {
  const { decide, annotations } = guarded('0');
  annotations[APPROVAL] = '1@1';
  decide(['a']);
  decide([]);
  expect(annotations).toEqual({ [MAX_DELETIONS]: '0' });
  expect(decide(['a']).held).toBe('DeletionsHeld');
});

test('an edit withdraws what was approved', () => {
  const { decide, annotations, object } = guarded('0');
  annotations[APPROVAL] = '1@1';
  decide(['a']);
  object.metadata.generation = 2;
  expect(decide(['a']).admitted).toEqual([]);
});

test('a guard that is shut stays shut when its limit is removed, or its record damaged', () => {
  const { decide, annotations } = guarded('0');
  decide(['a']);
  delete annotations[MAX_DELETIONS];
  expect(decide(['a']).held).toBe('DeletionsHeld');
  annotations[GUARD_RECORD] = '{';
  expect(decide(['a']).held).toBe('DeletionsHeld');
});

test.for(['', '-1', '1.5', '101%', '5 %', 'ten'])('the malformed limit %j admits nothing', (limit) => {
  expect(guarded(limit).decide(['a'])).toMatchObject({ admitted: [], held: 'InvalidAnnotation' });
});
