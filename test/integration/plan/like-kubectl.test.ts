import { dump, load } from 'js-yaml';
import { beforeAll, describe, expect, test } from 'vitest';

import { ApiConnection } from '../../../engine/clients/kubernetes/connection.js';
import { loadKubeConfig } from '../../../engine/clients/kubernetes/kubeconfig.js';
import { LiveReader } from '../../../engine/clients/kubernetes/live-reader.js';
import { dryRunOn } from '../../../engine/clients/manifests/dry-run.js';
import { overlayOf } from '../../../engine/clients/manifests/overlay.js';
import { publishedSchemas } from '../../../engine/clients/manifests/published-schemas.js';
import { PARENTS } from '../../../controllers/external-secrets/rules/resources.js';
import { NAMESPACES, SECRETS } from '../../../engine/rules/kubernetes/core.js';
import { objectSchema } from '../../../engine/rules/kubernetes/object.js';
import { parseManifests } from '../../../engine/rules/manifests/parse.js';
import { renderKubeconfig } from '../../../sandbox/kubeconfig.js';
import { reservePort } from '../../../sandbox/ports.js';
import { fetchText } from '../../../sandbox/probe.js';
import { useSandbox } from '../../support/sandbox.js';
import { writeManifests } from './support.js';

const sandbox = useSandbox({ crds: ['external-secrets'] });

const resource = (group, version, kind, plural) => ({
  group,
  version,
  kind,
  plural,
  namespaced: true,
  schema: objectSchema,
});
const SERVICES = resource('', 'v1', 'Service', 'services');
const SLICES = resource('discovery.k8s.io', 'v1', 'EndpointSlice', 'endpointslices');
const FREE_FORM = resource('example.com', 'v1', 'FreeForm', 'freeforms');
const KNOWN = [NAMESPACES, SECRETS, SERVICES, SLICES, PARENTS, FREE_FORM];

const FREE_FORM_CRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: freeforms.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: FreeForm, plural: freeforms }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
`;

/** A dry run allocates no address for a Service, and kubectl puts someone else's port in a place of its own choosing. */
const withoutAddresses = ({ spec: { clusterIP, clusterIPs, ports, ...spec } = {}, ...rest }) => ({
  ...rest,
  spec: { ...spec, ports: ports?.toSorted((left, right) => left.port - right.port) },
});

/**
 * Predicts what a manifest will make of an object, has kubectl apply it, and gives both. It also checks that a prediction
 * by the API server's dry run stores nothing, and is exact.
 */
async function predictThenApply(text: string, kind, ref, fieldManager?: string) {
  const connection = new ApiConnection(loadKubeConfig({ kubeconfig: sandbox.kubeconfig }));
  try {
    const live = new LiveReader(connection);
    const manifests = parseManifests([{ name: 'test', bytes: Buffer.from(text) }]);
    const options = {
      below: live,
      known: KNOWN,
      installedSchema: publishedSchemas(live),
      defaultNamespace: 'default',
      isSnapshot: false,
      fieldManager,
      now: new Date(),
    };
    const whole = { ...kind, schema: objectSchema, metadataOnly: undefined };
    const predict = async (dryRun) =>
      comparable(await (await overlayOf(manifests, { ...options, dryRun })).reader.get(whole, ref));
    const before = await live.get(whole, ref);
    const [predicted, asked] = [await predict(undefined), await predict(dryRunOn(connection))];
    expect(await live.get(whole, ref)).toEqual(before);
    const serverSide = fieldManager ? ['--server-side', '--field-manager', fieldManager] : [];
    await sandbox.kubectl('apply', '-f', writeManifests(sandbox, text), ...serverSide);
    const actual = comparable(await live.get(whole, ref));
    expect(withoutAddresses(asked)).toEqual(withoutAddresses(actual));
    return { predicted, actual };
  } finally {
    connection.close();
  }
}

function comparable({ metadata, status, ...body }) {
  const { 'kubectl.kubernetes.io/last-applied-configuration': record, ...annotations } = metadata.annotations ?? {};
  return { ...body, labels: metadata.labels ?? {}, annotations, generation: metadata.generation };
}

/** The API server keeps no generation for these kinds. */
const withoutGeneration = ({ generation, ...rest }) => rest;

describe.concurrent('the overlay holds what kubectl apply then stores', () => {
  test('for every spelling of a value, and a kind whose CRD is in the same files', async ({ expect }) => {
    const spellings = `y, Y, yes, No, on, OFF, True, tRue, ~, Null, 0644, 0o17, 089, 0x1F, -0x1f, 0b101, 1_000, +12, 1e3,
      12e3456, .5, 1., 1.10, 1.2.3, 1:30, 2026-01-02, 2026-01-02T03:04:05Z, "yes", '0644', !!str 12, !!int "12",
      !!binary aGk=, e2, ., _1, 0x, =, é`;
    const text = `
apiVersion: example.com/v1
kind: FreeForm
metadata: { name: spellings }
spec:
  values: [${spellings}]
  keys: { 1: a, on: b, 0x10: c, "no": d, twice: 1, twice: 2 }
  one: &one { a: 1, b: 1 }
  two: &two { b: 2, c: 2 }
  overridden: { <<: *one, a: 3 }
  both: { <<: [*one, *two] }
  nulls: { a: null, b: [{ c: null }, null] }
  unindented: [
  a, "b
  c"
  ]
  folded: >-
    one
    line
`;
    await sandbox.kubectl('apply', '-f', writeManifests(sandbox, FREE_FORM_CRD));
    await sandbox.cluster.waitForKind('FreeForm');
    const ref = { namespace: 'default', name: 'spellings' };
    const { predicted, actual } = await predictThenApply(`${FREE_FORM_CRD}---${text}`, FREE_FORM, ref);
    expect(predicted).toEqual(actual);
  });

  test.for([undefined, 'gitops'])(
    "for labels that are dropped or someone else's (manager %s)",
    async (manager, { expect }) => {
      const name = sandbox.uniqueName();
      const manifest = (labels) => `{apiVersion: v1, kind: Namespace, metadata: {name: ${name}${labels}}}`;
      const check = async (labels) => {
        const { predicted, actual } = await predictThenApply(`---\n${manifest(labels)}`, NAMESPACES, { name }, manager);
        expect([predicted.labels, predicted.annotations]).toEqual([actual.labels, actual.annotations]);
      };
      await check(`, labels: {a: x, b: x${manager ? '' : ', blank: null'}}, annotations: {note: x}`);
      await sandbox.cluster.patch(`Namespace/${name}`, {
        metadata: { labels: { theirs: 'x' }, annotations: { theirs: 'x' } },
      });
      await check(', labels: {a: z, c: x}');
      await check('');
    },
  );

  test('for a Secret, where a key dropped from stringData stays', async ({ expect }) => {
    const ref = { namespace: 'default', name: 'secret' };
    for (const body of [
      'data: {a: "b25l\\nIHR3bw==", b: b25l, gone: b25l}\nstringData: {b: wins, c: ünï, blank: null}',
      'data: {a: b25l}\nstringData: {d: new}',
    ]) {
      const text = `apiVersion: v1\nkind: Secret\nmetadata: {name: secret}\n${body}`;
      const { predicted, actual } = await predictThenApply(text, SECRETS, ref);
      expect(withoutGeneration(predicted)).toEqual(withoutGeneration(actual));
    }
  });

  test.for([undefined, 'gitops'])(
    "for a Service's ports, which merge by number (manager %s)",
    async (manager, { expect }) => {
      const ref = { namespace: 'default', name: sandbox.uniqueName() };
      const check = async (ports) => {
        const text = `apiVersion: v1\nkind: Service\nmetadata: {name: ${ref.name}}\nspec: {ports: ${ports}}`;
        const [predicted, actual] = Object.values(await predictThenApply(text, SERVICES, ref, manager)).map(
          ({ spec }) => ({
            type: spec.type,
            ports: spec.ports.map(({ targetPort, ...port }) => port).sort((left, right) => left.port - right.port),
          }),
        );
        expect(predicted).toEqual(actual);
      };
      await check('[{name: web, port: 80, appProtocol: http}, {name: old, port: 81}]');
      await sandbox.cluster.patch(`Service/default/${ref.name}`, [
        { op: 'add', path: '/spec/ports/-', value: { name: 'theirs', port: 99 } },
      ]);
      await check('[{name: web, port: 80}, {name: new, port: 82}]');
    },
  );

  test("for an EndpointSlice's unnamed port", async ({ expect }) => {
    const text = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: slice }
addressType: IPv4
ports: [{ port: 8080 }]
endpoints: [{ addresses: [10.1.0.4], conditions: { ready: true } }]`;
    const { predicted, actual } = await predictThenApply(text, SLICES, { namespace: 'default', name: 'slice' });
    expect(predicted).toEqual(actual);
  });

  test.for([undefined, 'gitops'])(
    "for a custom resource's defaults and generation (manager %s)",
    async (manager, { expect }) => {
      const name = sandbox.uniqueName();
      const edits = [
        'refreshTime: 1m, externalSecretSpec: {refreshInterval: 5m, target: {template: {type: Opaque}}}',
        'externalSecretSpec: {target: {template: {type: Opaque}}, dataFrom: [{rewrite: [{merge: {}}]}]}',
        'externalSecretSpec: {target: {template: {type: Opaque}}, dataFrom: [{rewrite: [{merge: {}}]}]}',
        'namespaces: [a], externalSecretSpec: {refreshInterval: 2h}',
      ];
      for (const spec of edits) {
        const text = `apiVersion: external-secrets.io/v1\nkind: ClusterExternalSecret
metadata: {name: ${name}, namespace: ignored}\nspec: {${spec}}`;
        const { predicted, actual } = await predictThenApply(text, PARENTS, { name }, manager);
        expect(predicted).toEqual(actual);
      }
    },
  );
});

describe('plan reaches the cluster wherever kubectl does', () => {
  // No controller runs here, so the parents of the tests above would count as changes.
  beforeAll(() => sandbox.kubectl('delete', 'clusterexternalsecrets', '--all'));

  async function planWith(kubeconfig: string) {
    const { code, stderr } = await sandbox.evenkeel(['plan', '--all', '--controllers=external-secrets'], {
      env: { KUBECONFIG: kubeconfig },
    });
    return { code, stderr };
  }

  function kubeconfigWith(user: object, cluster: object = {}) {
    const kubeconfig = load(renderKubeconfig(sandbox.credentials));
    Object.assign(kubeconfig.users[0].user, user);
    Object.assign(kubeconfig.clusters[0].cluster, cluster);
    return sandbox.workspace.write(sandbox.uniqueName('kubeconfig'), dump(kubeconfig));
  }

  test('as a user whose rights come from an impersonated group', async ({ expect }) => {
    await sandbox.kubectl('create', 'clusterrolebinding', 'on-call', '--clusterrole=cluster-admin', '--group=on-call');

    expect(await planWith(kubeconfigWith({ as: 'robin' }))).toMatchObject({ code: 2 });
    expect(await planWith(kubeconfigWith({ as: 'robin', 'as-groups': ['on-call'] }))).toEqual({ code: 0, stderr: '' });
  });

  test('through kubectl proxy', async ({ expect, onTestFinished }) => {
    const server = `http://127.0.0.1:${await reservePort()}`;
    const proxy = sandbox.workspace.service({
      name: 'kubectl-proxy',
      file: sandbox.programs.kubectl,
      args: ['proxy', `--port=${new URL(server).port}`],
      env: sandbox.env,
      probe: () => fetchText(`${server}/readyz`),
    });
    await proxy.start();
    onTestFinished(async () => void (await proxy.stop()));

    expect(await planWith(kubeconfigWith({}, { server }))).toEqual({ code: 0, stderr: '' });
  });

  test('when the API server first answers 429', async ({ expect }) => {
    const proxy = await sandbox.startApiProxy();
    proxy.fail(/^GET .*clusterexternalsecrets/, { status: 429, headers: { 'retry-after': '1' }, times: 2 });

    expect(await planWith(proxy.kubeconfig)).toEqual({ code: 0, stderr: '' });
  });
});
