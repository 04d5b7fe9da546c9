import { readFileSync } from 'node:fs';

import { describe, expect, test } from 'vitest';

import { type KubeReader, listAll } from '../../../engine/clients/kubernetes/reader.js';
import { EMPTY_CLUSTER } from '../../../engine/clients/manifests/overlay-reader.js';
import { overlayOf } from '../../../engine/clients/manifests/overlay.js';
import { CHILDREN, PARENTS } from '../../../controllers/external-secrets/rules/resources.js';
import { INGRESSES } from '../../../controllers/ingress/sources/ingress/rules/resources.js';
import { NAMESPACES, SECRETS } from '../../../engine/rules/kubernetes/core.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
import { metadataOf } from '../../../engine/rules/kubernetes/resource.js';
import { SERVICES } from '../../../engine/rules/kubernetes/service.js';
import { parseManifests } from '../../../engine/rules/manifests/parse.js';
import { packagePath } from '../../../sandbox/paths.js';

const CRDS = readFileSync(packagePath('sandbox', 'crds', 'external-secrets', 'crds.yaml'));

function overlay(text: string, options = {}, crds = CRDS) {
  const files = [
    { name: 'app.yaml', bytes: Buffer.from(text) },
    { name: 'crds.yaml', bytes: crds },
  ];
  return overlayOf(parseManifests(files), {
    below: EMPTY_CLUSTER,
    known: [NAMESPACES, SECRETS, SERVICES, INGRESSES, PARENTS, CHILDREN],
    installedSchema: async () => undefined,
    defaultNamespace: 'shop',
    isSnapshot: false,
    now: new Date('2026-01-02T03:04:05.678Z'),
    ...options,
  });
}

/** A cluster whose every kind holds these objects. */
const holding = (...objects): KubeReader => ({
  ...EMPTY_CLUSTER,
  get: async (_, { name }) => objects.find(({ metadata }) => metadata.name === name),
  async *pages({ kind }) {
    if (kind !== 'Pod') yield objects;
  },
});

const documents = (...texts: string[]) => texts.join('\n---\n');
const secret = (metadata: string, rest = '') => `apiVersion: v1\nkind: Secret\nmetadata: {${metadata}}\n${rest}`;
const ingress = (spec: string) => `apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: a}\nspec: ${spec}`;
const parent = (spec: string, version = 'v1') =>
  `apiVersion: external-secrets.io/${version}\nkind: ClusterExternalSecret\nmetadata: {name: a}\nspec: ${spec}`;

test('a list is filtered by namespace, name and labels as the manifests leave them', async () => {
  const { reader } = await overlay(
    documents(secret('name: b, labels: {tier: web}'), secret('name: a'), secret('name: a, namespace: other')),
  );
  const keys = async (options) => (await listAll(reader, SECRETS, options)).map(({ metadata }) => keyOf(metadata));
  expect(await keys({})).toEqual(['other/a', 'shop/a', 'shop/b']);
  expect(await keys({ namespace: 'shop', name: 'a' })).toEqual(['shop/a']);
  expect(await keys({ labelSelector: 'tier=web' })).toEqual(['shop/b']);
});

test('a stored object that a manifest relabels leaves the lists of its old label', async () => {
  const below = holding({ metadata: { name: 'a', namespace: 'shop', labels: { tier: 'web' } } });
  const { reader } = await overlay(secret('name: a, labels: {tier: api}'), { below });
  expect(await listAll(reader, SECRETS, { labelSelector: 'tier=web' })).toEqual([]);
});

test('a read of metadata alone gets no body', async () => {
  const { reader } = await overlay(secret('name: a', 'stringData: {key: value}'));
  expect(Object.keys(await reader.get(metadataOf(SECRETS), { namespace: 'shop', name: 'a' }))).toEqual(['metadata']);
});

test("a file's status and server metadata count only when it stands for the stored object", async () => {
  const text = `${parent('{externalSecretSpec: {}}').replace('name: a', 'name: a, uid: saved, generation: 7')}
status: {externalSecretName: saved}`;
  const read = async (options) => (await overlay(text, options)).reader.get(PARENTS, { name: 'a' });
  const below = holding({
    metadata: { name: 'a', uid: 'live', generation: 2 },
    status: { externalSecretName: 'live' },
  });

  expect(await read({ isSnapshot: true })).toMatchObject({
    metadata: { uid: 'saved', generation: 7 },
    status: { externalSecretName: 'saved' },
  });
  expect(await read({ below })).toMatchObject({
    metadata: { uid: 'live', generation: 3 },
    status: { externalSecretName: 'live' },
  });
  const created = await read({});
  expect(created.status).toBeUndefined();
  expect(created.metadata).toMatchObject({ generation: 1, creationTimestamp: '2026-01-02T03:04:05Z' });
});

test('the defaults of a CRD among the files reach the objects already stored', async () => {
  const below = holding({ metadata: { name: 'a', namespace: 'shop' }, spec: {} });
  const { reader } = await overlay('', { below });
  expect((await listAll(reader, CHILDREN))[0].spec).toMatchObject({ target: { creationPolicy: 'Owner' } });
});

describe('with a base', () => {
  const baseOf = (text: string) => parseManifests([{ name: 'base.yaml', bytes: Buffer.from(text) }]);
  const stored = (name: string, metadata = {}) => ({ metadata: { name, namespace: 'shop', ...metadata } });

  test('an object that only the base has is gone, or waits for its finalizers', async () => {
    const below = holding(stored('kept'), stored('gone'), stored('guarded', { finalizers: ['a/b'] }), stored('theirs'));
    const base = baseOf(
      documents(...['kept', 'gone', 'guarded', 'never-applied'].map((name) => secret(`name: ${name}`))),
    );
    const { reader, removed } = await overlay(secret('name: kept'), { below, base });

    expect(removed.map(({ name }) => name)).toEqual(['gone', 'guarded']);
    const left = (await listAll(reader, SECRETS)).map(({ metadata }) => [
      metadata.name,
      'deletionTimestamp' in metadata,
    ]);
    expect(Object.fromEntries(left)).toEqual({ kept: false, guarded: true, theirs: false });
  });

  test('a Namespace takes its contents along', async () => {
    const base = baseOf('{apiVersion: v1, kind: Namespace, metadata: {name: shop}}');
    const { reader } = await overlay('', { below: holding({ metadata: { name: 'shop' } }, stored('a')), base });
    expect(await reader.get(SECRETS, { namespace: 'shop', name: 'a' })).toBeUndefined();
  });

  test('a dropped field goes even if the cluster has no record of the last manifest', async () => {
    const below = holding(stored('a', { labels: { kept: 'x', dropped: 'x', theirs: 'x' } }));
    const { reader } = await overlay(secret('name: a, labels: {kept: x}'), {
      below,
      base: baseOf(secret('name: a, labels: {kept: x, dropped: x}')),
    });
    expect((await reader.get(SECRETS, { namespace: 'shop', name: 'a' })).metadata.labels).toEqual({
      kept: 'x',
      theirs: 'x',
    });
  });
});

describe('a manifest that the API server would refuse is an error', () => {
  test.for([
    [secret(''), 'document 1: metadata.name: is required'],
    [secret('name: 123'), 'metadata.name: must be text; put it in quotes'],
    [secret('name: a, namespace: Shop'), '(Secret a): metadata.namespace: is not a valid name'],
    [
      secret('name: a, labels: {example.com/on: yes}'),
      '(Secret shop/a): metadata.labels["example.com/on"]: must be text, but is a boolean; put it in quotes',
    ],
    [secret('name: a, labels: {a: "hunter2 "}'), 'metadata.labels.a: is not a valid label value'],
    [secret('name: a, lables: {}'), 'metadata.lables: is not a known field'],
    [secret('name: a', 'data: {password: hunter2}'), 'data.password: is not base64; plain text goes in stringData'],
    [secret('name: a', 'stringData: hunter2'), 'stringData: must be a map, but is text'],
    [ingress('{ingressClasName: a}'), 'spec.ingressClasName: is not a known field'],
    [ingress('{rules: [{http: {paths: [{backend: {}}]}}]}'), 'spec.rules[0].http.paths[0].pathType: is required'],
    [
      ingress('{rules: [{http: {paths: [{backend: {}, pathType: prefix}]}}]}'),
      'pathType: must be one of "Exact", "Prefix"',
    ],
    [
      ingress('{}').replace('networking.k8s.io/v1', 'extensions/v1beta1'),
      'apiVersion: extensions/v1beta1 has no kind Ingress; use networking.k8s.io/v1',
    ],
    [secret('name: a').replace('Secret', 'secret'), 'kind: v1 has no kind secret; use Secret'],
    [parent('{}'), 'spec.externalSecretSpec: is required'],
    [parent('{externalSecretSpec: {}, namespaces: hunter2}'), 'spec.namespaces: must be a list, but is text'],
    [
      parent('{}', 'v1beta1'),
      'ClusterExternalSecret is not served in external-secrets.io/v1beta1; use external-secrets.io/v1',
    ],
  ])('$1', async ([text, expected]) => {
    const message = await overlay(text).then(String, (error) => error.message);
    expect(message).toMatch(/^app.yaml:1: document 1/);
    expect(message).toContain(expected);
    expect(message).not.toContain('hunter2');
  });

  test('as is one whose CRD is nowhere', async () => {
    await expect(overlay(parent('{}'), {}, Buffer.from(''))).rejects.toThrow(
      'install its CRD, or add that to the files',
    );
  });
});

test('unrelated kinds are passed over unchecked, and notes say what a plan cannot know', async () => {
  const below = holding({ metadata: { name: 'by-helm', namespace: 'shop' } }, { metadata: { name: 'shop' } });
  const { notes } = await overlay(
    documents(
      'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization',
      'apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: 1}',
      'apiVersion: v1\nkind: Service\nmetadata: {name: cart}\nspec: {selector: {app: cart}, ports: [{port: 80}]}',
      secret('name: by-helm'),
      secret('name: twice'),
      secret('name: twice'),
      secret('name: a, namespace: nowhere'),
    ),
    { below },
  );
  expect(notes).toEqual([
    expect.stringContaining('Secret nowhere/a: the namespace does not exist'),
    expect.stringContaining('Secret shop/twice: given more than once'),
    expect.stringContaining('Secret shop/by-helm: kubectl has no record of an earlier manifest'),
    expect.stringContaining('Service shop/cart: the endpoints are those of the pods that run now'),
    'Passed over 2 objects that no controller reads: Kustomization, Service.',
  ]);
});
