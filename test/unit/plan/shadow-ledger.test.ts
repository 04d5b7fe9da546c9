import { Registry } from 'prom-client';
import { expect, test } from 'vitest';

import { ShadowMetrics } from '../../../engine/worker/shadow/metrics.js';
import { MismatchTracker } from '../../../engine/worker/shadow/tracker.js';

const GRACE = 100;
const target = { kind: 'Ingress', namespace: 'shop', name: 'store' };
const nodes = (before, after, rest = {}) => ({
  action: 'update',
  kind: 'upstream',
  name: 'u',
  fields: [{ path: 'nodes', before, after }],
  ...rest,
});
const differing = (...changes) => [{ target, changes, problems: [] }];

test('a difference counts once it has lasted, is reported once, and ends when it is gone', () => {
  const ledger = new MismatchTracker(GRACE);
  const plans = differing(nodes('a', 'b'));
  const lasted = [0, 99, 100, 200].map((now) => ledger.record(plans, now).lasted.length);
  expect(lasted).toEqual([0, 0, 1, 0]);
  expect(ledger.lasting).toMatchObject([
    { object: 'Ingress shop/store', difference: { name: 'u', fields: ['nodes'] } },
  ]);
  expect(ledger.record([], 300).ended).toHaveLength(1);
  expect(ledger.lasting).toEqual([]);
});

test('one that the other controller settles in time never counts, even if it comes back', () => {
  const ledger = new MismatchTracker(GRACE);
  ledger.record(differing(nodes('a', 'b')), 0);
  expect(ledger.record([], 60)).toEqual({ lasted: [], ended: [] });
  expect(ledger.record(differing(nodes('a', 'b')), 120).lasted).toEqual([]);
  expect(ledger.pending).toHaveLength(1);
});

test("the other controller's writes restart the clock, but not for ever", () => {
  const ledger = new MismatchTracker(GRACE);
  const lasted = [0, 1, 2, 3, 4, 5].map(
    (step) => ledger.record(differing(nodes(step, step + 1)), step * GRACE).lasted.length,
  );
  expect(lasted).toEqual([0, 0, 0, 0, 0, 1]);
});

test('a change in what is wanted does not restart it', () => {
  const ledger = new MismatchTracker(GRACE);
  ledger.record(differing(nodes('stale', 'b')), 0);
  expect(ledger.record(differing(nodes('stale', 'c')), GRACE).lasted).toHaveLength(1);
});

test('a gateway that cannot be read does not resolve its differences', () => {
  const ledger = new MismatchTracker(0);
  ledger.record(differing(nodes('a', 'b')), 0);
  const unknown = { reason: 'GatewayUnreachable', message: 'down' };
  expect(ledger.record([{ target, changes: [], problems: [], unknown }], 1).ended).toEqual([]);
  expect(ledger.lasting).toHaveLength(1);
});

test('corrections and problems are counted apart from unexplained differences', async () => {
  const [ledger, registry] = [new MismatchTracker(0), new Registry()];
  const metrics = new ShadowMetrics(registry);
  const samplesAfter = async (plans) => {
    const { lasted } = ledger.record(plans, 0);
    metrics.compared('ingress', { objects: 1, unknownObjects: 0, lasting: ledger.lasting, pending: [], lasted });
    return (await registry.metrics()).split('\n').filter((line) => /^evenkeel_shadow_(diff|corr|prob)/.test(line));
  };
  const correction = { id: 'WildcardHost', description: '', reroutes: true };
  const changes = [
    nodes('a', 'b'),
    nodes('a', 'b', { name: 'v', correction }),
    nodes('a', 'b', { name: 'w', correction }),
  ];

  expect(await samplesAfter([{ target, changes, problems: [{ reason: 'Broken', message: '' }] }])).toEqual([
    'evenkeel_shadow_differences_total{controller="ingress"} 1',
    'evenkeel_shadow_differences{controller="ingress"} 1',
    'evenkeel_shadow_corrections{controller="ingress",correction="WildcardHost",reroutes="true"} 2',
    'evenkeel_shadow_problems{controller="ingress",reason="Broken"} 1',
  ]);
  expect(await samplesAfter([])).toEqual([
    'evenkeel_shadow_differences_total{controller="ingress"} 1',
    'evenkeel_shadow_differences{controller="ingress"} 0',
  ]);
});
