import { readFileSync } from 'node:fs';

import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';

import { packagePath } from '../../../sandbox/paths.js';
import { MARKER, useAzure } from '../../support/azure-fleet.js';
import { openGateway, startGateway } from '../../support/gateway.js';
import {
  gatewayProxy,
  ingress,
  ingressClass,
  keyPair,
  pluginConfig,
  routePolicy,
  secret,
  service,
  slice,
  tlsSecret,
  trafficPolicy,
  workload,
} from '../../support/ingress-manifests.js';
import { useSandbox } from '../../support/sandbox.js';
import {
  clusterExternalSecret,
  namespace,
  plan,
  readOnlyKubeconfig,
  siteManifests,
  writeManifests,
} from './support.js';

const sandbox = useSandbox({ crds: ['external-secrets', 'apisix', 'cluster-api/current'] });
const azure = useAzure(sandbox);

let env;
beforeAll(async () => {
  env = { ...azure.env, KUBECONFIG: await readOnlyKubeconfig(sandbox) };
  await sandbox.startEvenkeel({ env: azure.env });
});

const KUBERNETES_VERBS = { create: 'create', update: 'update', patch: 'update', delete: 'delete' };
const GATEWAY_KINDS = {
  route: 'routes',
  service: 'services',
  upstream: 'upstreams',
  certificate: 'ssls',
  'gateway record': 'plugin_configs',
};
const distinct = (lines: string[]) => [...new Set(lines)].sort();
const valueAt = (object, path: string) => path.split('.').reduce((value, key) => value?.[key], object);

/** A planned change and a write, each as `action kind name`, with the kind as its server's paths spell it. */
function plannedWrite({ action, kind, name }) {
  if (kind in GATEWAY_KINDS) return `${action} ${GATEWAY_KINDS[kind]} ${/([\w-]+)\)?$/.exec(name)[1]}`;
  const plural = kind.toLowerCase().replace(' status', '').replace(/s$/, 'se').replace(/y$/, 'ie');
  return `${action} ${plural}s ${name}`;
}

function kubernetesWrite({ verb, resource, namespace, name }) {
  const key = namespace && resource !== 'namespaces' ? `${namespace}/${name}` : name;
  return `${KUBERNETES_VERBS[verb]} ${resource.replace('/status', '')} ${key}`;
}

/**
 * Plans some manifests under a read-only account, applies them with kubectl, and checks that Evenkeel then makes
 * exactly the planned writes. `scope` is in the name of every object of the test.
 */
async function planThenApply(expect, { controller, scope, manifests, gateway = undefined, args = [] }) {
  const file = writeManifests(sandbox, manifests);
  const flags = ['--controllers', controller, '-f', file, ...args];
  const mark = sandbox.mark();
  const holdings = () =>
    new Map(
      Object.values(GATEWAY_KINDS).flatMap((kind) =>
        (gateway?.list(kind) ?? []).map((each) => [`${kind} ${each.id}`, JSON.stringify(each)]),
      ),
    );
  const before = holdings();
  const writes = () => {
    const after = holdings();
    const onGateway = [...before.keys(), ...after.keys()]
      .filter((key) => before.get(key) !== after.get(key))
      .map((key) => `${before.has(key) ? (after.has(key) ? 'update' : 'delete') : 'create'} ${key}`);
    const inCluster = mark
      .writes()
      .filter(({ resource, code }) => !['events', 'leases'].includes(resource) && code < 300);
    return distinct([...onGateway, ...inCluster.map(kubernetesWrite).filter((write) => write.includes(scope))]);
  };

  const planned = await plan(sandbox, flags, env);
  expect([planned.code, planned.stderr, writes()]).toEqual([1, '', []]);
  const promised = distinct(planned.changes.filter(({ heldBy }) => !heldBy).map(plannedWrite));

  await sandbox.kubectl('apply', '-f', file, ...args);
  await expect.poll(writes).toEqual(promised);
  if (planned.report.summary.held === 0) await sandbox.idle(new RegExp(scope));
  expect(writes()).toEqual(promised);
  return { ...planned, promised };
}

describe.concurrent('applying manifests does what their plan said', () => {
  test('for a ClusterExternalSecret, through its creation, an edit, relabelled namespaces and the guard', async ({
    expect,
  }) => {
    const scope = sandbox.uniqueName('ces');
    const [a, b, c] = ['a', 'b', 'c'].map((suffix) => `${scope}-${suffix}`);
    const step = (...manifests) => planThenApply(expect, { controller: 'external-secrets', scope, manifests });
    const child = (name) => sandbox.cluster.get(`ExternalSecret/${name}/${scope}`);
    const template = { data: { password: 'hunter2' } };
    const selected = { wants: scope };

    const created = await step(
      namespace(a, selected),
      namespace(b, selected),
      namespace(c, { wants: 'nothing' }),
      clusterExternalSecret(scope, { template }),
    );
    expect(created.report.summary).toMatchObject({ create: 2, delete: 0, corrections: 0 });
    expect(created.stdout).not.toContain('hunter2');

    const edited = await step(clusterExternalSecret(scope, { template, key: 'second' }));
    expect(edited.promised).toEqual([`update externalsecrets ${a}/${scope}`, `update externalsecrets ${b}/${scope}`]);
    expect(edited.changes[0].fields).toMatchObject([{ path: 'spec.data', after: (await child(a)).spec.data }]);

    const relabelled = await step(namespace(a), namespace(c, selected));
    expect(relabelled.promised).toContain(`delete externalsecrets ${a}/${scope}`);
    expect(relabelled.promised).toContain(`create externalsecrets ${c}/${scope}`);

    const guarded = clusterExternalSecret(scope, {
      template,
      key: 'second',
      annotations: { 'evenkeel.dev/max-deletions': '1' },
    });
    guarded.spec.namespaceSelectors = [{ matchLabels: { wants: 'typo' } }];
    const held = await step(guarded);
    expect(held.changes.filter(({ action }) => action === 'delete').map(({ heldBy }) => heldBy)).toEqual([
      'guard',
      'guard',
    ]);
    expect([await child(b), await child(c)]).not.toContain(undefined);
  });

  test('for an Ingress, through its creation, an edited policy and a dropped path', async (context) => {
    const { expect } = context;
    const gateway = await startGateway({}, context);
    const scope = sandbox.uniqueName('shop');
    const step = (...manifests) =>
      planThenApply(expect, { controller: 'ingress', scope, manifests, gateway, args: ['-n', scope] });
    const host = 'shop.example.com';
    const store = (...paths) =>
      ingress('store', {
        className: scope,
        paths: paths.map((path) => ({ host, path })),
        tls: [{ hosts: [host], secretName: 'tls' }],
        annotations: { 'plugin-config-name': 'plugins' },
      });
    const isForeseen = ({ path, secret }) => !secret && !path.includes('[') && path !== 'labels.uid';
    const expectPlannedValues = ({ changes }) => {
      for (const change of changes.filter(({ kind, action }) => kind in GATEWAY_KINDS && action !== 'delete')) {
        const [, kind, id] = plannedWrite(change).split(' ');
        for (const { path, after } of change.fields.filter(isForeseen)) {
          expect(valueAt(gateway.get(kind, id), path), `${kind} ${path}`).toEqual(after);
        }
      }
    };

    const created = await step(
      ...siteManifests(scope, gateway),
      tlsSecret('tls', keyPair(host)),
      pluginConfig('plugins', [{ name: 'csrf', config: { key: 'hunter2' } }]),
      trafficPolicy('retries', ['web'], { retries: 1 }),
      store('/cart', '/old'),
    );
    expect(created.report.summary).toMatchObject({ create: 8, delete: 0 });
    expectPlannedValues(created);
    for (const value of ['hunter2', 'PRIVATE KEY', gateway.adminKey]) expect(created.stdout).not.toContain(value);

    const edited = await step(trafficPolicy('retries', ['web'], { retries: 3, timeout: { read: '5s' } }));
    expect(edited.promised.filter((write) => write.startsWith('update upstreams'))).toHaveLength(2);
    expectPlannedValues(edited);

    expect((await step(store('/cart'))).report.summary).toMatchObject({ create: 0, delete: 3 });
  });

  test('for an AzureMachinePool, through its creation and a new password', async ({ expect }) => {
    const fleet = await azure.createFleet();
    const scope = fleet.namespace;
    const step = (...manifests) => planThenApply(expect, { controller: 'azure-json', scope, manifests });
    const owner = await sandbox.cluster.apply(fleet.manifests.machinePool());

    const created = await step(fleet.manifests.pool(owner));
    expect(created.promised).toEqual([`create secrets ${scope}/workers-azure-json`]);

    const before = await fleet.file();
    const { data, ...stored } = fleet.manifests.storedSecret('');
    const rotated = await step({ ...stored, stringData: { clientSecret: `${MARKER}-rotated` } });
    const changed = Object.entries(await fleet.file()).filter(([key, value]) => value !== before[key]);
    expect(changed).toEqual([['aadClientSecret', `${MARKER}-rotated`]]);
    expect(rotated.changes[0].fields).toContainEqual({ path: 'data["azure.json"].aadClientSecret', secret: true });
    expect(created.stdout + rotated.stdout).not.toContain(MARKER);

    const converged = await sandbox.evenkeel(['plan', 'amp/workers', '-n', scope], { env });
    expect(converged).toMatchObject({ code: 0, stdout: 'No changes. Compared 1 object.\n' });
  });
});

test('explain gives the planned answer for files, and the same once they are applied', async (context) => {
  const name = sandbox.uniqueName('explained');
  const host = `${name}.example.com`;
  const annotations = { 'allowlist-source-range': '10.0.0.0/8' };
  const manifests = [
    ...siteManifests(name, await startGateway({}, context)),
    ingress('shop', { className: name, paths: [{ host }], annotations }),
  ];
  const explain = async (...args: string[]) => {
    const { stdout, stderr } = await sandbox.evenkeel(['explain', `${host}/cart`, '-o', 'json', ...args], { env });
    return stdout === '' ? stderr : JSON.parse(stdout);
  };
  const object = { kind: 'Ingress', namespace: name, name: 'shop' };
  const files = ['-n', name, '-f', writeManifests(sandbox, manifests)];
  expect(await explain(...files, '--client-ip', '192.0.2.1')).toMatchObject({ planned: true, status: 403, object });

  await sandbox.kubectl('apply', ...files);
  await expect.poll(() => explain('--client-ip', '10.0.0.1')).toMatchObject({ planned: false, status: 200, object });
  expect(await explain()).toMatchObject({ status: null, backend: { service: `${name}/web` } });
});

test('files cannot have a stored Secret sent to an address of their choosing', async () => {
  const gateway = await startGateway();
  const name = await sandbox.createNamespace();
  await sandbox.cluster.create({
    ...secret('stored', { key: gateway.adminKey }),
    metadata: { namespace: name, name: 'stored' },
  });
  const auth = { type: 'AdminKey', adminKey: { valueFrom: { secretKeyRef: { name: 'stored', key: 'key' } } } };
  const file = writeManifests(sandbox, [
    gatewayProxy('main', { endpoints: gateway.urls, auth }),
    ingressClass(name, { namespace: name, name: 'main' }),
  ]);
  const planWith = (...args) => plan(sandbox, ['gatewayproxy/main', '-n', name, '-f', file, ...args], env);

  const withheld = await planWith();
  expect([withheld.code, withheld.report.objects[0].unknown.reason, gateway.requests]).toEqual([
    2,
    'AdminKeyWithheld',
    [],
  ]);
  expect((await planWith('--gateway-address', `${name}/main=${gateway.url}`)).report.complete).toBe(true);
});

test('objects nested 6,000 deep block only the Ingresses that use them, in a pass and in a plan', async (context) => {
  const [name, gateway] = [sandbox.uniqueName('deep'), await startGateway({}, context)];
  const at = (path, annotations = {}) => ingress(path, { className: name, paths: [{ path: `/${path}` }], annotations });
  const apply = (manifests) => sandbox.kubectl('apply', '-n', name, '-f', writeManifests(sandbox, manifests));
  await apply(siteManifests(name, gateway));

  // JSON.stringify cannot go this deep, so the nesting is put into its text.
  const deep = (manifest, open, close) =>
    writeManifests(sandbox, JSON.stringify(manifest).replace('"DEEP"', `${open.repeat(6000)}1${close.repeat(6000)}`));
  const files = [
    deep(pluginConfig('deep', [{ name: 'cors', config: 'DEEP' }], { ingressClassName: name }), '{"a":', '}'),
    deep(routePolicy('deep', ['gated'], { vars: ['DEEP'] }), '[', ']'),
  ];
  for (const file of files) await sandbox.kubectl('create', '-n', name, '-f', file);
  await apply([at('odd', { 'plugin-config-name': 'deep' }), at('gated'), at('sound')]);

  const reach = (path) => gateway.route({ host: 'shop.example.com', path }).nodes.map(({ host }) => host);
  await expect.poll(() => reach('/sound')).toEqual(['10.1.0.4']);
  await apply([slice('web', ['10.1.0.5'])]);
  await expect.poll(() => ['/sound', '/odd', '/gated'].map(reach)).toEqual([['10.1.0.5'], [], []]);
  const status = async (kind) => JSON.stringify((await sandbox.cluster.get(`${kind}/${name}/deep`)).status);
  for (const kind of ['ApisixPluginConfig', 'HTTPRoutePolicy'])
    await expect.poll(() => status(kind)).toMatch(/32 levels/);

  const blockedIn = async (...args) => {
    const { report } = await plan(sandbox, ['--controllers', 'ingress', ...args], env);
    const blocked = report.objects.filter(({ problems }) => problems.some(({ reason }) => reason === 'LimitExceeded'));
    const isComplete =
      report.errors.length === 0 && report.objects.every((each) => each.namespace !== name || !each.unknown);
    return [isComplete, ...blocked.map((object) => object.name).sort()];
  };
  expect(await blockedIn('--all')).toEqual([true, 'gated', 'odd']);
  const mended = writeManifests(sandbox, [pluginConfig('deep', [{ name: 'cors' }])]);
  expect(await blockedIn('-n', name, '-f', mended)).toEqual([true, 'gated']);
  await sandbox.kubectl('delete', 'gatewayproxy,ingress,apisixpluginconfig,httproutepolicy', '--all', '-n', name);
});

test('every change for a name too long for the Operator is a correction, its status too', async () => {
  const parent = clusterExternalSecret('n'.repeat(60));
  const file = writeManifests(sandbox, [parent, namespace('team', { wants: parent.metadata.name })]);
  const { changes } = await plan(sandbox, ['--offline', '-f', file]);
  expect(distinct(changes.map(({ correction }) => correction?.id))).toEqual(['LongName']);
});

test('offline, the files are the whole cluster and no kubeconfig is read', async () => {
  const { code, report } = await plan(sandbox, ['--offline', '-R', '-f', packagePath('examples')], {
    KUBECONFIG: 'missing',
  });
  expect(code).toBe(1);
  expect(report.objects.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['ClusterExternalSecret', 'Ingress']));
});

test.concurrent.for([
  [['ces/missing'], 'there is no ClusterExternalSecret missing'],
  [['--offline'], 'name them with -f'],
  [['--no-such-flag'], 'unknown option'],
  [['-f', '-'], 'standard input: no objects to plan'],
] as const)('plan %j is an error, which is never taken for a change', async ([args, message], { expect }) => {
  const { code, stderr } = await sandbox.evenkeel(['plan', ...args], { env, input: '# nothing\n' });
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test('an account that lacks a right gets an incomplete plan that names it', async () => {
  const { code, report, stderr } = await plan(sandbox, ['--all'], {
    ...env,
    KUBECONFIG: await sandbox.serviceAccountKubeconfig(),
  });
  expect([code, report.complete]).toEqual([2, false]);
  expect(stderr).toContain('the RBAC right "list" on azuremachinepools.infrastructure.cluster.x-k8s.io is missing');
});

describe('as a gate, under the Role that is shipped for CI', () => {
  const host = 'admin.example.com';
  const ALLOW = { 'allowlist-source-range': '10.0.0.0/8' };
  const ALL_CHECKS = ['--fail-on', 'problem,unprotected,deletion'];
  let name, gateway, ci;

  const at = (path: string, annotations = {}) =>
    ingress(path, {
      className: name,
      paths: [{ host, path: `/${path}` }],
      tls: [{ hosts: [host], secretName: 'tls' }],
      annotations,
    });
  const files = (...manifests) => writeManifests(sandbox, manifests);
  const review = (...args) => plan(sandbox, ['-n', name, ...args], ci);

  beforeAll(async () => {
    [name, gateway] = [sandbox.uniqueName('gate'), await openGateway()];
    const role = loadAll(readFileSync(packagePath('deploy', 'ci', 'role.yaml'), 'utf8'))[1];
    ci = { ...env, KUBECONFIG: await sandbox.serviceAccountKubeconfig({ rules: role.rules }) };
    const auth = { type: 'AdminKey', adminKey: { valueFrom: { secretKeyRef: { name: 'admin', key: 'key' } } } };
    const site = files(
      namespace(name),
      secret('admin', { key: gateway.adminKey }),
      gatewayProxy('main', { endpoints: gateway.urls, auth }),
      ingressClass(name, { namespace: name, name: 'main' }),
      ...workload('web', '10.1.0.4'),
      tlsSecret('tls', keyPair(host)),
      at('admin', ALLOW),
      at('docs'),
      at('theirs', { 'auth-type': 'misspelt' }),
    );
    await sandbox.kubectl('apply', '-n', name, '-f', site);
    await vi.waitUntil(() => gateway.list('routes').length === 2, { timeout: 60_000 });
  });

  afterAll(() => gateway.close());

  test("files that change nothing pass, whatever is wrong with another team's objects", async () => {
    const { code, report, stdout } = await review('-f', files(at('admin', ALLOW)), '--relative', ...ALL_CHECKS);
    expect([code, report.objects, report.errors]).toEqual([0, [], []]);
    expect(stdout).not.toContain('theirs');
    expect(report.uncompared).toContainEqual(expect.objectContaining({ reason: 'GatewayAssumed' }));
  });

  test('a harmless change passes, also when the whole plan is shown', async () => {
    // The gateways of earlier tests are down, which only a relative plan can do without.
    await sandbox.kubectl('delete', 'gatewayproxy', '-A', '--field-selector', `metadata.namespace!=${name}`);
    const { code, report } = await review('-f', files(at('new')), '--controllers', 'ingress', ...ALL_CHECKS);
    expect([code, report.failures]).toEqual([1, []]);
    expect(report.objects.map((object) => object.name)).toEqual(expect.arrayContaining(['new', 'theirs']));
  });

  test('a lost allow list, a new problem and a removed manifest each fail', async () => {
    const base = files(at('admin', ALLOW), at('docs'));
    const now = files(at('admin'), at('new', { 'auth-type': 'misspelt' }));
    const args = ['plan', '-n', name, '-f', now, '--base', base, '--relative', ...ALL_CHECKS, '-o', 'markdown'];
    const { code, stdout } = await sandbox.evenkeel(args, { env: ci });
    expect([code, stdout.split('\n').filter((line) => line.includes('Failed on'))]).toEqual([
      3,
      [
        `- **Failed on problem:** \`Ingress ${name}/new\` is blocked by \`InvalidAnnotation\``,
        `- **Failed on unprotected:** \`${host}/admin\` loses its allow list`,
        `- **Failed on deletion:** \`Ingress ${name}/docs\` is deleted`,
        expect.stringContaining('delete 1 route'),
      ],
    ]);
  });

  test('a ClusterExternalSecret removed from the files takes its children along', async () => {
    const manifests = [namespace(name, { wants: name }), clusterExternalSecret(name)];
    await sandbox.kubectl('apply', '-f', files(...manifests));
    await expect.poll(() => sandbox.cluster.get(`ExternalSecret/${name}/${name}`)).toBeDefined();
    const args = ['-f', files(manifests[0]), '--base', files(...manifests), '--controllers', 'external-secrets'];
    for (const flag of ['--relative', '--offline']) {
      const { code, changes } = await review(...args, flag, '--fail-on', 'deletion');
      expect(code).toBe(3);
      expect(changes).toContainEqual(expect.objectContaining({ action: 'delete', name: `${name}/${name}` }));
    }
  });

  test("a Service's edit is planned with the endpoints that Kubernetes then gives it", async () => {
    const pod = (app: string) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: app, labels: { app } },
      spec: {
        nodeName: name,
        containers: [{ name: 'app', image: 'none', ports: [{ name: 'metrics', containerPort: 9102 }] }],
      },
    });
    const cart = (app: string, port: object) => service('cart', { selector: { app }, ports: [{ port: 80, ...port }] });
    const apply = (...manifests) => sandbox.kubectl('apply', '-n', name, '-f', files(...manifests));
    const nodes = () => gateway.route({ host, path: '/cart' }).nodes.map((node) => `${node.host}:${node.port}`);
    const route = ingress('cart', { className: name, paths: [{ host, path: '/cart', service: 'cart' }] });
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } };
    // Kubernetes leaves a pod out of a slice unless its node exists.
    const node = { apiVersion: 'v1', kind: 'Node', metadata: { name } };
    await apply(account, node, pod('blue'), pod('green'), cart('blue', { name: 'http', targetPort: 8080 }), route);
    for (const [app, podIP] of Object.entries({ blue: '10.1.1.1', green: '10.1.1.2' })) {
      const status = { podIP, podIPs: [{ ip: podIP }], conditions: [{ type: 'Ready', status: 'True' }] };
      await sandbox.kubectl('patch', 'pod', app, '-n', name, '--subresource=status', '-p', JSON.stringify({ status }));
    }
    await expect.poll(nodes).toEqual(['10.1.1.1:8080']);

    const planned = async (edited) => {
      const { changes } = await review('-f', files(edited), '--relative', '--controllers', 'ingress');
      return changes.flatMap(({ fields }) =>
        fields.flatMap(({ after }) => after.map((node) => `${node.host}:${node.port}`)),
      );
    };
    expect(await planned(cart('blue', { name: 'renamed', targetPort: 8080 }))).toEqual([]);
    for (const [edited, expected] of [
      [cart('blue', { name: 'web', targetPort: 9090 }), ['10.1.1.1:9090']],
      [cart('green', { name: 'web', targetPort: 'metrics' }), ['10.1.1.2:9102']],
    ]) {
      expect(await planned(edited)).toEqual(expected);
      await apply(edited);
      await expect.poll(nodes).toEqual(expected);
    }
  });

  test('an account that may ask for a dry run learns what the API server would refuse', async () => {
    const file = files(ingress('bad', { className: name, paths: [{ host: 'Not_A_Host' }] }));
    const { code, stderr } = await sandbox.evenkeel(['plan', '-n', name, '-f', file, '--controllers', 'ingress']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('Invalid at spec.rules[0].host')]);
  });
});
