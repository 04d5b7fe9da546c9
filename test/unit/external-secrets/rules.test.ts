import { describe, expect, test } from 'vitest';

import { syncStateOf } from '../../../controllers/external-secrets/rules/health.js';
import { canonicalSpec, invalidDurationIn } from '../../../controllers/external-secrets/rules/child-spec.js';
import {
  childInterner,
  fieldsOfNewChild,
  parentNameOf,
  templateOf,
} from '../../../controllers/external-secrets/rules/child.js';
import { namespaceFinalizerOf } from '../../../controllers/external-secrets/rules/finalizers.js';
import { desiredStateOf } from '../../../controllers/external-secrets/rules/desired-state.js';
import { selectionOf } from '../../../controllers/external-secrets/rules/selection.js';
import { guardMessageIn, mergeStatus, statusPatch } from '../../../controllers/external-secrets/rules/status.js';
import { splitIntoWaves, wavesOf } from '../../../controllers/external-secrets/rules/waves.js';

describe('selection', () => {
  const selects = (spec, labels = {}) => selectionOf(spec).value('kube-system', labels);
  const expression = (operator: string, values?: string[], key = 'tier') => ({
    namespaceSelector: { matchExpressions: [{ key, operator, values }] },
  });

  test('no selector selects nothing, and the empty selector everything', () => {
    const specs = [
      undefined,
      { namespaceSelector: null, namespaceSelectors: [null], namespaces: [] },
      { namespaceSelector: {} },
    ];
    expect(specs.map((spec) => selects(spec))).toEqual([false, false, true]);
  });

  test('NotIn holds when the key is missing, and no key is found on the prototype', () => {
    expect(selects(expression('NotIn', ['web']))).toBe(true);
    expect(selects(expression('Exists', undefined, 'constructor'))).toBe(false);
  });

  test.for([
    expression('in', ['a']),
    expression('In', []),
    expression('Exists', ['a']),
    expression('In', ['a b']),
    expression('Exists', [], 'a/b/c'),
  ])('%j is invalid', (spec) => {
    expect(selectionOf(spec)).toEqual({ ok: false, error: expect.stringMatching(/^failed to convert label selector/) });
  });
});

describe('comparing specs', () => {
  test.for([
    [{ refreshInterval: '1h' }, { refreshInterval: '1h0m0s' }],
    [{ syncWindows: { windows: [{ duration: '90s' }] } }, { syncWindows: { windows: [{ duration: '1m30s' }] } }],
    [{ data: [{ sourceRef: {} }] }, { secretStoreRef: {}, data: [{ sourceRef: { storeRef: {} } }] }],
    [
      { target: { immutable: false, name: '', template: { templateFrom: [] } } },
      { target: { template: { metadata: {} } } },
    ],
  ])('%j and %j are the same', ([ours, theirs]) => {
    expect(canonicalSpec(ours)).toEqual(canonicalSpec(theirs));
  });

  test.for([
    [{ target: { template: { data: { key: '' } } } }, { target: { template: { data: {} } } }],
    [{ target: { template: { data: { duration: '60s' } } } }, { target: { template: { data: { duration: '1m' } } } }],
    [{ newerField: {} }, {}],
    [{ data: [{ secretKey: 'a' }, { secretKey: 'b' }] }, { data: [{ secretKey: 'b' }, { secretKey: 'a' }] }],
  ])('%j and %j differ', ([ours, theirs]) => {
    expect(canonicalSpec(ours)).not.toEqual(canonicalSpec(theirs));
  });

  test("a sync window's bad duration is named", () => {
    expect(invalidDurationIn({ syncWindows: { windows: [{ duration: '1h' }, { duration: '1d' }] } })).toContain(
      'windows[1].duration: "1d"',
    );
  });

  test("a template's values never show in a diff", () => {
    const template = { data: { password: 'hunter2' }, templateFrom: [{ literal: 'hunter2' }] };
    const drift = fieldsOfNewChild(
      templateOf({ metadata: { name: 'a' }, spec: { externalSecretSpec: { target: { template } } } }),
    );
    expect(drift).toEqual([
      { path: 'spec.target.template.data.password', secret: true },
      { path: 'spec.target.template.templateFrom', secret: true },
    ]);
  });
});

test('ownership goes by the group, kind and name of the controller reference', () => {
  const owner = {
    apiVersion: 'external-secrets.io/v1beta1',
    kind: 'ClusterExternalSecret',
    name: 'a',
    uid: 'old',
    controller: true,
  };
  const owners = [owner, { ...owner, controller: false }, { ...owner, apiVersion: 'example.com/v1' }];
  expect(owners.map((each) => parentNameOf({ metadata: { name: 'a', ownerReferences: [each] } }))).toEqual([
    'a',
    undefined,
    undefined,
  ]);
});

test("a finalizer is the Operator's own up to 59 characters, and fits beyond", () => {
  expect(namespaceFinalizerOf('a'.repeat(59))).toBe(`externalsecrets.external-secrets.io/ces-${'a'.repeat(59)}`);
  expect(namespaceFinalizerOf('a'.repeat(60)).split('/')[1]).toMatch(/^ces-a{50}-[0-9a-f]{8}$/);
});

test.for([
  ['wave', 'waves'],
  ['max-deletion', 'max-deletions'],
  ['Paused', 'paused'],
  ['owning-team', undefined],
])('the annotation evenkeel.dev/%s blocks its parent if it is a slip for %s', ([typed, meant]) => {
  const { type, problem } = desiredStateOf('a', {
    metadata: { name: 'a', annotations: { [`evenkeel.dev/${typed}`]: '1' } },
  });
  expect([type, problem?.message]).toEqual(
    meant ? ['invalid', expect.stringContaining(`did you mean evenkeel.dev/${meant}?`)] : ['provision', undefined],
  );
});

test('children that are read together keep their content, and share what is equal', () => {
  const specs = ['1h', '1h', '2h'].map((refreshInterval) => ({ refreshInterval, target: { name: 'shared' } }));
  const children = specs.map((spec) => ({ metadata: { name: 'a' }, spec })).map(childInterner());
  expect(children.map(({ spec }) => spec)).toEqual(specs);
  expect(children[1].spec).toBe(children[0].spec);
  expect(children[2].spec.target).toBe(children[0].spec.target);
});

describe('the status', () => {
  test('says what the guard holds, however many namespaces fail', () => {
    const entries = new Map(Array.from({ length: 4000 }, (_, index) => [`team-${index}`, { failure: 'refused' }]));
    expect(guardMessageIn(mergeStatus({}, { entries, covers: () => true, isFinal: true, guardMessage: 'many' }))).toBe(
      'many',
    );
  });

  test('fits in etcd when every one of 20,000 namespaces fails, and is then stable', () => {
    const names = Array.from({ length: 20_000 }, (_, index) => String(index).padStart(63, 'n'));
    const entries = new Map(names.map((name) => [name, { failure: '漢'.repeat(5000) }]));
    const status = mergeStatus({}, { entries, covers: () => true, isFinal: true });
    expect(Buffer.byteLength(JSON.stringify(status))).toBeLessThan(1_000_000);

    const batch = new Map([...entries].slice(0, 500));
    expect(
      statusPatch(status, mergeStatus(status, { entries: batch, covers: (name) => batch.has(name), isFinal: false })),
    ).toBeUndefined();
  });

  test("keeps other conditions, and tells a namespace called unknown from the parent's own failure", () => {
    const other = { type: 'Other', status: 'True' };
    const real = { namespace: 'unknown', reason: 'external secret already exists in namespace' };
    const before = {
      conditions: [other],
      failedNamespaces: [real, { namespace: 'unknown', reason: 'invalid spec.refreshTime' }],
    };
    expect(mergeStatus(before, { entries: new Map(), covers: () => false, isFinal: true })).toMatchObject({
      conditions: [other, { type: 'Ready', status: 'False' }],
      failedNamespaces: [real],
    });
  });
});

describe('waves', () => {
  const wavesFor = (annotations) => wavesOf({ metadata: { name: 'a', annotations } });

  test('entries are running totals, percentages round up, and the last wave takes the rest', () => {
    const namespaces = Array.from({ length: 25 }, (_, index) => ({ metadata: { name: `n${index}` } }));
    const sizes = (text: string) =>
      splitIntoWaves(wavesFor({ 'evenkeel.dev/waves': text }).value, namespaces).map((wave) => wave.length);
    expect(['1,10%,100%', '5, 10%', '100'].map(sizes)).toEqual([[1, 2, 22], [5, 20], [25]]);
  });

  test.for([
    ['evenkeel.dev/waves', ''],
    ['evenkeel.dev/waves', '0,100%'],
    ['evenkeel.dev/waves', '50%,50%'],
    ['evenkeel.dev/wave-first', 'tier in web'],
    ['evenkeel.dev/wave-wait', '5'],
    ['evenkeel.dev/wave-wait', '-5s'],
  ])('%s: %j is refused by name', ([key, value]) => {
    expect(wavesFor({ 'evenkeel.dev/waves': '1', [key]: value })).toEqual({
      ok: false,
      error: expect.stringContaining(`${key}: `),
    });
  });

  test.for([
    ['Ready for this generation', {}, `2-${'0'.repeat(32)}`, 'synced'],
    ['Ready for the last generation', {}, `1-${'0'.repeat(32)}`, 'syncing'],
    ['Ready for other labels', {}, `2-${'0'.repeat(56)}`, 'syncing'],
    ['that is created once', { refreshPolicy: 'CreatedOnce' }, '1-a', 'synced'],
    ['that is never refreshed', { refreshInterval: '0' }, '1-a', 'synced'],
    ['that is refreshed on change', { refreshInterval: '0', refreshPolicy: 'OnChange' }, '1-a', 'syncing'],
  ] as const)('the sync state of a child %s', ([, spec, syncedResourceVersion, health]) => {
    const status = { syncedResourceVersion, conditions: [{ type: 'Ready', status: 'True' }] };
    expect(syncStateOf({ metadata: { name: 'a', generation: 2 }, spec, status })).toBe(health);
  });
});
