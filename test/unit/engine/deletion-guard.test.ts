import { expect, test } from 'vitest';

import {
  APPROVAL,
  approvalOf,
  decideGuard,
  type Deletion,
  DELETION_LIMIT,
  GUARD_RECORD,
} from '../../../engine/rules/guard.js';

/** An object whose guard decisions are written back to it, as a pass does. */
function guarded(limit?: string) {
  const annotations: Record<string, string> = limit === undefined ? {} : { [DELETION_LIMIT]: limit };
  const object = { metadata: { name: 'parent', generation: 1, annotations } };
  const decide = (given: (string | Deletion)[], seconds = 0, total = 10, wasShut = false) => {
    const deletions = given.map((key): Deletion => (typeof key === 'string' ? { key, cause: 'implied' } : key));
    const decision = decideGuard(
      { object, defaultLimit: undefined, now: seconds * 1000, wasShut },
      deletions,
      total,
      'child',
    );
    for (const [key, value] of Object.entries(decision.annotations ?? {})) {
      if (value === null) delete annotations[key];
      else annotations[key] = value;
    }
    return {
      admitted: deletions.map(({ key }) => key).filter(decision.admits),
      isShut: decision.isShut,
      held: decision.held?.reason,
      writes: decision.annotations !== undefined,
    };
  };
  const approve = (keys: string[]) => (annotations[APPROVAL] = approvalOf(object, keys));
  return { object, annotations, decide, approve };
}

const names = (count: number, from = 0) => Array.from({ length: count }, (_, index) => `team-${from + index}/child`);
const because = (cause: Deletion['cause'], keys: string[]) => keys.map((key) => ({ key, cause }));

test.for([
  [10, 10, true],
  [11, 22, true],
  [11, 21, false],
  [100, 200, true],
  [101, 200, false],
] as const)('by default, %i implied deletions of %i pass: %s', ([count, total, passes]) => {
  const { admitted, isShut } = guarded().decide(names(count), 0, total);
  expect([admitted.length, isShut]).toEqual([passes ? count : 0, !passes]);
});

test('the default trips on deletions that come one by one', () => {
  const { decide } = guarded();
  const passed = names(30).findIndex((key, index) => decide([key], index, 30 - index).isShut);
  expect(passed).toBe(15);
});

test('a change that trips the guard deletes nothing, not even what an undone change had just deleted', () => {
  const { decide } = guarded();
  expect(decide(names(20), 0, 40).admitted).toHaveLength(20);
  decide([], 1, 40);
  expect(decide(names(40), 2, 40).admitted).toEqual([]);
});

test('the default neither holds nor records an order, even while it is shut', () => {
  const { decide } = guarded();
  const orders = because('ordered', names(50, 100));
  expect(decide(orders, 0, 50)).toMatchObject({ admitted: names(50, 100), writes: false });
  decide(names(20), 0, 20);
  expect(decide([...names(20), ...orders], 1, 70)).toMatchObject({ admitted: names(50, 100), isShut: true });
});

test('a limit replaces the default, and counts orders', () => {
  expect(guarded('100%').decide(names(50), 0, 50).admitted).toHaveLength(50);
  const { decide, annotations } = guarded('1');
  expect(decide(because('ordered', ['a', 'b'])).admitted).toEqual([]);
  delete annotations[DELETION_LIMIT];
  expect(decide(because('ordered', ['a', 'b'])).admitted).toEqual([]);
});

test.for([undefined, '100%'])('what is missing waits for approval, and holds nothing else (limit %s)', (limit) => {
  const { decide, approve } = guarded(limit);
  const missing = because('missing', ['a']);
  expect(decide(missing)).toEqual({ admitted: [], held: 'DeletionsHeld', isShut: false, writes: true });
  expect(decide([...missing, 'b'], 1)).toMatchObject({ admitted: ['b'], held: 'DeletionsHeld', isShut: false });
  approve(['a']);
  expect(decide([...missing, 'c'], 2)).toMatchObject({ admitted: ['a', 'c'], held: undefined });
});

test('a guard that was shut stays shut without its record, until nothing is left to hold', () => {
  const { decide } = guarded();
  expect(decide(['a'], 0, 10, true)).toMatchObject({ admitted: [], isShut: true });
  expect(decide([], 1, 10, true)).toMatchObject({ held: undefined, isShut: false });
});

test('a pass with no deletion writes nothing', () => {
  const { decide } = guarded();
  expect(decide([]).writes).toBe(false);
  decide(['a']);
  expect([decide([], 1).writes, decide([], 9999).writes]).toEqual([false, false]);
});

test.for([[['c', 'd']], [['a', 'c']], [['a']], [['a', 'b', 'c']]])(
  'an approval of a and b is not spent on %j',
  ([keys]) => {
    const { decide, approve, annotations } = guarded('0');
    decide(['a', 'b']);
    approve(['a', 'b']);
    expect(decide(keys).admitted).toEqual([]);
    expect(annotations).not.toHaveProperty([APPROVAL]);
  },
);

test('a bare count approves only what the first release held', () => {
  const { decide, annotations } = guarded('0');
  annotations[GUARD_RECORD] = '{"held":2,"admitted":[]}';
  expect(decide(['a', 'b'])).toMatchObject({ admitted: [], isShut: true, writes: false });
  annotations[APPROVAL] = '2@1';
  expect(decide(['a', 'b']).admitted).toEqual(['a', 'b']);
  decide(['c', 'd']);
  annotations[APPROVAL] = '2@1';
  expect(decide(['c', 'd']).admitted).toEqual([]);
});

test('the record of 10,000 approved deletions is small, and covers those that are left and no other', () => {
  const { decide, approve, annotations } = guarded();
  const keys = names(10_000).sort();
  approve(keys);
  expect(decide(keys, 0, 10_000).admitted).toHaveLength(10_000);
  expect(annotations[GUARD_RECORD].length).toBeLessThan(6_500);
  const others = names(6_000).map((key) => `x-${key}`);
  expect(decide([...keys.slice(5_000), ...others], 9999, 11_000).admitted).toEqual(keys.slice(5_000));
});

test('the record stays small when 10,000 deletions come in many passes', () => {
  const { decide, annotations } = guarded('100%');
  for (let pass = 0; pass < 500; pass++) decide(names(20, pass * 20), pass / 10, 10_000 - pass * 20);
  expect(annotations[GUARD_RECORD].length).toBeLessThan(2_000);
});

test('the limit is per minute', () => {
  const { decide } = guarded('2');
  expect(decide(['a', 'b'], 0).admitted).toEqual(['a', 'b']);
  expect(decide(['c', 'd'], 60).admitted).toEqual(['c', 'd']);
  expect(decide(['e'], 119)).toMatchObject({ admitted: [], held: 'DeletionsHeld' });
  expect(decide(['e'], 9999)).toEqual({ admitted: [], held: 'DeletionsHeld', isShut: true, writes: false });
});

test('a retried pass does not count its deletions twice', () => {
  const { decide } = guarded('3');
  decide(['a', 'b', 'c']);
  expect(decide(['b', 'c'], 10)).toEqual({ admitted: ['b', 'c'], held: undefined, isShut: false, writes: false });
});

test('a percentage is of what there was before the recent deletions, rounded down', () => {
  const { decide } = guarded('29%');
  expect(decide(['a'], 0, 10).admitted).toEqual(['a']);
  expect(decide(['b'], 1, 9).admitted).toEqual(['b']);
  expect(decide(['c'], 2, 8).held).toBe('DeletionsHeld');
});

test('an approval covers the deletions that were pending, however long they take, and no others', () => {
  const { decide, approve } = guarded('0');
  decide(['a', 'b']);
  approve(['a', 'b']);
  expect(decide(['a', 'b']).admitted).toEqual(['a', 'b']);
  expect(decide(['b', 'c'], 9999)).toMatchObject({ admitted: ['b'], held: 'DeletionsHeld' });
});

test('an approval is used once', () => {
  const { decide, annotations, approve } = guarded('0');
  approve(['a']);
  decide(['a']);
  decide([]);
  expect(annotations).toEqual({ [DELETION_LIMIT]: '0' });
  expect(decide(['a']).held).toBe('DeletionsHeld');
});

test('an edit withdraws what was approved', () => {
  const { decide, approve, object } = guarded('0');
  approve(['a']);
  decide(['a']);
  object.metadata.generation = 2;
  expect(decide(['a']).admitted).toEqual([]);
});

test('a guard that is shut stays shut when its limit is removed, or its record damaged', () => {
  const { decide, annotations } = guarded('0');
  decide(['a']);
  delete annotations[DELETION_LIMIT];
  expect(decide(['a']).held).toBe('DeletionsHeld');
  annotations[GUARD_RECORD] = '{';
  expect(decide(['a']).held).toBe('DeletionsHeld');
});

test.for(['', '-1', '1.5', '101%', '5 %', 'ten'])('the malformed limit %j admits nothing', (limit) => {
  expect(guarded(limit).decide(['a'])).toMatchObject({ admitted: [], held: 'InvalidAnnotation' });
});
