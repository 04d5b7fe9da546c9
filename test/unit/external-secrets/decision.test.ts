import { describe, expect, test } from 'vitest';

import { objectPlanOf } from '../../../controllers/external-secrets/rules/changes.js';
import { newChild, templateOf } from '../../../controllers/external-secrets/rules/child.js';
import { decideFanOut, isServedElsewhere } from '../../../controllers/external-secrets/rules/decision.js';
import { namespaceFinalizerOf, PARENT_FINALIZER } from '../../../controllers/external-secrets/rules/finalizers.js';
import { EVERY_NAMESPACE, WatchedNamespaces } from '../../../engine/rules/kubernetes/watched-namespaces.js';

const [BEFORE, CREATED, AFTER] = ['2029', '2030', '2031'].map((year) => `${year}-01-01T00:00:00Z`);
const SYNCED = { syncedResourceVersion: '1-a', conditions: [{ type: 'Ready', status: 'True' }] };
const failing = (message: string) => ({ conditions: [{ type: 'Ready', status: 'False', message }] });
const TAKEN = failing('target is owned by another ExternalSecret');

function parentWith(spec = {}, metadata = {}, status = {}) {
  return {
    metadata: { name: 'token', generation: 2, creationTimestamp: CREATED, finalizers: [PARENT_FINALIZER], ...metadata },
    spec: { namespaces: ['team'], externalSecretSpec: {}, ...spec },
    status: { externalSecretName: 'token', provisionedNamespaces: ['team'], ...status },
  };
}

/** Returns the child that a parent with this spec would have made in the namespace team. */
function childOf(spec = {}, status?: object) {
  const child = newChild(templateOf(parentWith(spec)), 'team');
  return { ...child, metadata: { ...child.metadata, generation: 1 }, status };
}

function stateOf(name: string, externalSecrets = [], creationTimestamp = BEFORE) {
  const finalizers = externalSecrets.length > 0 ? [namespaceFinalizerOf('token')] : [];
  return { name, namespace: { metadata: { name, creationTimestamp, finalizers } }, externalSecrets };
}

function planOf(parent, states, watched = EVERY_NAMESPACE) {
  const decision = decideFanOut({ parentName: 'token', parent, watched, defaultLimit: undefined, now: 0 }, states);
  const { changes, problems } = objectPlanOf(parent, decision);
  return {
    reason: problems[0]?.reason,
    writesParent: changes.some(({ kind }) => kind === 'ClusterExternalSecret'),
    changes: changes
      .filter(({ kind }) => kind.endsWith('Secret') && kind !== 'ClusterExternalSecret')
      .map(({ action, kind, name, heldBy }) => `${action} ${kind} ${name}${heldBy ? ` (${heldBy})` : ''}`),
  };
}

describe('a rename', () => {
  const renamed = { externalSecretName: 'new' };
  const shared = { externalSecretSpec: { target: { name: 'shared' } } };
  const both = { ...renamed, ...shared };
  const DELETION = 'delete ExternalSecret team/token';

  test.for([
    ['does not exist', renamed, [childOf()], 'Renaming'],
    ['has no status', renamed, [childOf(), childOf(renamed)], 'Renaming'],
    ['has synced an earlier spec', both, [childOf(), childOf(renamed, SYNCED)], 'Renaming'],
    ['fails to sync', both, [childOf(shared), childOf(both, failing('no such key'))], 'RenameFailed'],
    ["wants a third one's Secret", both, [childOf(), childOf(both, TAKEN)], 'RenameFailed'],
  ] as const)('keeps the old child while the new one %s', ([, spec, children, reason]) => {
    expect(planOf(parentWith(spec), [stateOf('team', children)])).toMatchObject({
      reason,
      changes: expect.arrayContaining([`${DELETION} (replacement)`]),
    });
  });

  test.for([
    ['has synced', renamed, [childOf(), childOf(renamed, SYNCED)]],
    ["waits only for the old one's Secret", both, [childOf(shared), childOf(both, TAKEN)]],
  ] as const)('deletes the old child once the new one %s', ([, spec, children]) => {
    expect(planOf(parentWith(spec), [stateOf('team', children)])).toMatchObject({
      reason: undefined,
      changes: [DELETION],
    });
  });
});

describe('an edit of the target, with a limit of no deletions', () => {
  const changesOf = (before: object, after: object) => {
    const parent = parentWith(
      { externalSecretSpec: { target: after } },
      { annotations: { 'evenkeel.dev/max-deletions': '0' } },
    );
    return planOf(parent, [stateOf('team', [childOf({ externalSecretSpec: { target: before } })])]).changes;
  };

  test.for([
    [{}, { name: 'b' }, 'token'],
    [{ name: 'a' }, { name: 'b', creationPolicy: 'Owner' }, 'a'],
    [{ name: 'a' }, {}, 'a'],
  ] as const)('from %j to %j is held, as the deletion of a Secret', ([before, after, lost]) => {
    expect(changesOf(before, after)).toEqual([
      'update ExternalSecret team/token (guard)',
      `delete Secret team/${lost} (guard)`,
    ]);
  });

  test.for([
    [{}, { name: 'token' }],
    [{ name: 'a', creationPolicy: 'Merge' }, { name: 'b' }],
    [{ name: 'a' }, { name: 'b', creationPolicy: 'Orphan' }],
  ])('from %j to %j deletes nothing, and goes ahead', ([before, after]) => {
    expect(changesOf(before, after)).toEqual(['update ExternalSecret team/token']);
  });
});

describe('a selector', () => {
  const states = (created = BEFORE) => [stateOf('other', [], created), stateOf('team', [childOf()])];
  const empty = { namespaceSelectors: [{}] };

  test.for([
    empty,
    { namespaceSelector: { matchLabels: {} } },
    { namespaceSelectors: [{ matchLabels: { tier: 'web' } }, { matchLabels: null, matchExpressions: [] }] },
  ])('that has become empty, as %j, changes nothing', (spec) => {
    expect(planOf(parentWith(spec), states())).toMatchObject({ reason: 'EmptySelector', changes: [] });
  });

  test('that has become empty is also noticed by a namespace that it passed over after its first pass', () => {
    const LATER = '2032-01-01T00:00:00Z';
    const child = childOf();
    child.metadata.creationTimestamp = LATER;
    const reasonIfEditedAt = (time: string) =>
      planOf(parentWith(empty, { managedFields: [{ time }] }), [stateOf('other', [], AFTER), stateOf('team', [child])])
        .reason;
    expect([LATER, AFTER].map(reasonIfEditedAt)).toEqual(['EmptySelector', undefined]);
  });

  test.for([
    ['is empty in a new parent', parentWith(empty, { generation: 1 }), BEFORE],
    ['is empty before the first pass has ended', parentWith(empty, {}, { externalSecretName: undefined }), BEFORE],
    ['was always empty, and meets a new namespace', parentWith(empty), AFTER],
    [
      'was always empty, and failed there',
      parentWith(empty, {}, { failedNamespaces: [{ namespace: 'other' }] }),
      BEFORE,
    ],
    [
      'asks for every namespace in so many words',
      parentWith({ namespaceSelector: { matchExpressions: [{ key: 'absent', operator: 'DoesNotExist' }] } }),
      BEFORE,
    ],
  ] as const)('that %s serves the namespace', ([, parent, created]) => {
    expect(planOf(parent, states(created))).toMatchObject({
      reason: undefined,
      changes: ['create ExternalSecret other/token'],
    });
  });
});

describe('with only some namespaces watched', () => {
  const watched = new WatchedNamespaces(['team']);
  const states = [stateOf('other'), stateOf('team')];

  test('a parent that selects only those is served', () => {
    expect(planOf(parentWith(), states, watched).changes).toEqual(['create ExternalSecret team/token']);
  });

  test('a parent that selects another too is blocked, and is not written to', () => {
    expect(planOf(parentWith({ namespaces: ['team', 'other'] }), states, watched)).toEqual({
      reason: 'NamespaceNotWatched',
      changes: [],
      writesParent: false,
    });
  });

  test("a parent that selects only others is another installation's", () => {
    const namespaces = states.map(({ namespace }) => namespace);
    const isElsewhere = (names: string[]) => isServedElsewhere(parentWith({ namespaces: names }), namespaces, watched);
    expect([['other'], ['other', 'team'], []].map(isElsewhere)).toEqual([true, false, false]);
  });
});
