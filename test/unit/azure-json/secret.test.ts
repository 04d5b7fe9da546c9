import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

import { checkAllowedNamespaces } from '../../../controllers/azure-json/rules/identity.js';
import {
  checkPasswordMayBeCopied,
  checkWritable,
  decideSecret,
  isUserProvided,
  TAKEOVER_LABEL,
} from '../../../controllers/azure-json/rules/secret.js';
import { base64, fileIn, INFRASTRUCTURE } from '../../support/azure.js';
import { inputs, manifests, refusalOf, render } from './inputs.js';

const owner = {
  apiVersion: `${INFRASTRUCTURE}/v1beta1`,
  kind: 'AzureMachinePool',
  name: 'workers',
  uid: 'pool-uid',
  controller: true,
};
const dataOf = (file) => ({
  'azure.json': base64(file),
  'control-plane-azure.json': base64(file),
  'worker-node-azure.json': base64(file),
});
const converged = {
  metadata: { namespace: 'team', name: 'workers-azure-json', labels: { oak: 'owned' }, ownerReferences: [owner] },
  type: 'Opaque',
  data: dataOf(render()),
};
const withMetadata = (metadata, rest = {}) => ({
  ...converged,
  metadata: { ...converged.metadata, ...metadata },
  ...rest,
});
const decide = (existing, changes = {}) => decideSecret(inputs({ existing, ...changes }));

describe('the Secret', () => {
  test('is created with three equal keys, one label and one owner', () => {
    expect(decide(undefined)).toEqual({ action: 'create', secret: converged });
    expect(decide(converged)).toEqual({ action: 'none' });
  });

  test('is repaired in one update that drops extra keys and keeps other metadata', () => {
    const other = { apiVersion: 'v1', kind: 'ConfigMap', name: 'other', uid: 'other' };
    const kept = { labels: { oak: 'owned', team: 'a' }, annotations: { note: 'b' }, resourceVersion: '7' };
    const existing = withMetadata({ ...kept, ownerReferences: [other] }, { data: { extra: 'eA==' } });
    expect(decide(existing)).toEqual({
      action: 'update',
      secret: withMetadata({ ...kept, ownerReferences: [other, owner] }),
    });
  });

  test("has its owner's stale UID refreshed", () => {
    expect(decide(withMetadata({ ownerReferences: [{ ...owner, uid: 'old' }] })).secret).toEqual(converged);
  });

  test('is left to another controller that claims its name', () => {
    const existing = withMetadata({ ownerReferences: [{ ...owner, kind: 'AzureMachineTemplate' }] });
    expect(refusalOf(() => checkWritable(inputs().pool, existing))).toMatchObject({
      reason: 'SecretOwnedByOther',
      message: expect.stringContaining('AzureMachineTemplate "workers"'),
    });
  });

  test('is reported when it cannot be written', () => {
    expect(decide({ ...converged, immutable: true, data: {} }).problem.reason).toBe('SecretImmutable');
    expect(refusalOf(() => checkWritable({ metadata: { name: 'a'.repeat(243) } }, undefined)).reason).toBe(
      'NameTooLong',
    );
  });

  test.each([
    [undefined, true],
    [{ oak: 'shared' }, true],
    [{ elm: 'owned' }, true],
    [{ oak: 'owned' }, false],
    [{ [TAKEOVER_LABEL]: 'owned' }, false],
  ])("with labels %j is the user's: %s", (labels, expected) => {
    expect(isUserProvided(withMetadata({ labels }), 'oak')).toBe(expected);
  });

  test('is taken over and handed back by swapping one label', () => {
    const taken = decide(converged, { mode: 'takeover' }).secret;
    expect(taken).toEqual(withMetadata({ labels: { [TAKEOVER_LABEL]: 'owned' } }));
    expect(decide(taken, { mode: 'shared' }).secret).toEqual(converged);
  });

  test('needs no second write, whatever state it was in', () => {
    const existing = fc.record({
      labels: fc.constantFrom({ oak: 'owned' }, { [TAKEOVER_LABEL]: 'owned' }, { oak: 'x', [TAKEOVER_LABEL]: 'owned' }),
      ownerReferences: fc.constantFrom(undefined, [owner], [{ ...owner, uid: 'old', controller: undefined }]),
      data: fc.option(fc.dictionary(fc.constantFrom('azure.json', 'x'), fc.base64String()), { nil: undefined }),
    });
    const types = fc.constantFrom('ServicePrincipal', 'ServicePrincipalCertificate', 'WorkloadIdentity');
    fc.assert(
      fc.property(existing, fc.constantFrom('shared', 'takeover'), types, ({ data, ...metadata }, mode, type) => {
        const before = withMetadata(metadata, { data });
        const after = decide(before, { mode, identity: { type } }).secret ?? before;
        expect(decide(after, { mode, identity: { type } }).secret).toBeUndefined();
      }),
      { seed: 4, numRuns: 300 },
    );
  });
});

describe('where CAPZ would write a private key', () => {
  const certificate = { identity: { type: 'ServicePrincipalCertificate' }, stored: 'PRIVATE KEY' };
  const capzs = { ...converged, data: dataOf(render({ stored: 'PRIVATE KEY' })) };

  const keptFromCapz = withMetadata(
    { labels: { [TAKEOVER_LABEL]: 'without-key' } },
    { data: dataOf(render(certificate)) },
  );

  test('a missing Secret is created without the key, and without the label that would let CAPZ add it', () => {
    expect(decide(undefined, certificate).secret).toEqual(keptFromCapz);
    expect(fileIn(keptFromCapz)).not.toContain('PRIVATE KEY');
  });

  test.each(['shared', 'takeover'])("%s mode removes CAPZ's key and its label in one update", (mode) => {
    const { secret } = decide(capzs, { ...certificate, mode });
    expect([secret.data, Object.keys(secret.metadata.labels)]).toEqual([keptFromCapz.data, [TAKEOVER_LABEL]]);
  });

  test('the file still follows its inputs', () => {
    const moved = { ...certificate, azureCluster: { location: 'eastus' } };
    expect(isUserProvided(keptFromCapz, 'oak')).toBe(false);
    expect(fileIn(decide(keptFromCapz, moved).secret)).toContain('eastus');
  });

  test('shared mode hands the Secret back once the pool has an identity', () => {
    const { secret } = decide(keptFromCapz, { ...certificate, pool: { identity: 'SystemAssigned' } });
    expect(secret.metadata.labels).toEqual({ oak: 'owned' });
  });
});

describe('allowedNamespaces', () => {
  const byTier = { matchLabels: { tier: 'prod' } };

  test.each([
    [{}, undefined],
    [{ list: null, selector: null }, undefined],
    [{ list: ['team'] }, undefined],
    [{ list: ['other'], selector: byTier }, undefined],
    [undefined, 'NamespaceNotAllowed'],
    [null, 'NamespaceNotAllowed'],
    [{ list: [] }, 'NamespaceNotAllowed'],
    [{ selector: {} }, 'NamespaceNotAllowed'],
    [{ selector: { matchLabels: { tier: 'dev' } } }, 'NamespaceNotAllowed'],
    [{ selector: { matchExpressions: [{ key: 'tier', operator: 'Near' }] } }, 'InvalidSelector'],
  ])('%j gives %s', (allowedNamespaces, reason) => {
    const identity = manifests.identity({ allowedNamespaces });
    expect(refusalOf(() => checkAllowedNamespaces(identity, 'team', byTier.matchLabels))?.reason).toBe(reason);
  });
});

describe('a password that is kept in the namespace platform', () => {
  const identity = { clientSecret: { namespace: 'platform', name: 'stored' } };
  const file = (stored: string) => ({ metadata: {}, data: dataOf(render({ stored })) });
  const allowing = (namespaces: string) => ({ secretAnnotations: { 'evenkeel.dev/allowed-namespaces': namespaces } });

  function refusal({ identityNamespace = 'team', secretAnnotations, ...changes }) {
    const given = inputs({ identity, ...changes });
    given.principal.identity.metadata.namespace = identityNamespace;
    return refusalOf(() =>
      checkPasswordMayBeCopied({ ...given, principal: { ...given.principal, secretAnnotations } }),
    );
  }

  test.for([
    ["through the pool's own identity", {}],
    ["through a third namespace's identity", { identityNamespace: 'other' }],
    ['if its Secret allows only other namespaces', allowing('team-b, my-team')],
    ['over an older one that CAPZ copied', { existing: file('older') }],
    ['into a file that would be taken over from CAPZ', { existing: file('hunter2'), mode: 'takeover' }],
  ] as const)('is not copied %s', ([, changes]) => {
    expect(refusal(changes)).toMatchObject({ reason: 'ClientSecretNotAllowed' });
  });

  test.for([
    ['through an identity beside it', { identityNamespace: 'platform' }],
    ["if its Secret allows the pool's namespace", allowing('other, team\n')],
    ['where CAPZ has copied it already', { existing: file('hunter2') }],
    ['by a pool whose file does not hold it', { pool: { identity: 'SystemAssigned' } }],
  ] as const)('may be used %s', ([, changes]) => {
    expect(refusal(changes)).toBeUndefined();
  });
});
