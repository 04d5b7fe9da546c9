import { describe, expect, onTestFinished, test } from 'vitest';

import { ApiConnection } from '../../../engine/clients/kubernetes/connection.js';
import { loadKubeConfig } from '../../../engine/clients/kubernetes/kubeconfig.js';
import { watchEvents } from '../../../engine/clients/kubernetes/watch.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import { externalSecrets } from '../../../controllers/external-secrets/controller.js';
import { fanOutFixture, READY } from '../../support/fan-out.js';
import { useSandbox } from '../../support/sandbox.js';

const sandbox = useSandbox();

async function start(options = {}) {
  const evenkeel = await sandbox.startEvenkeel(options);
  onTestFinished(async () => void (await evenkeel.stop()));
  return evenkeel;
}

async function converges() {
  const parent = fanOutFixture(sandbox);
  await parent.namespaces(1);
  await parent.create();
  await expect.poll(parent.status).toMatchObject({ conditions: READY });
  return parent;
}

const readyz = (evenkeel) => async () => (await evenkeel.readyz()).text;

describe('a bad setting ends the command with one line that names it', () => {
  const quiet = ['--health-probe-bind-address', '0', '--metrics-bind-address', '0'];
  const broken = () => sandbox.workspace.write('broken.kubeconfig', 'users:\n- user: {token: hunter2\n  name: [');

  test.for([
    [
      'an unknown controller',
      () => [['--controllers', 'ingres'], {}],
      /--controllers: "ingres" is not one of .*external-secrets/,
    ],
    ['a variable', () => [[], { EVENKEEL_RESYNC_PERIOD: '1d' }], /EVENKEEL_RESYNC_PERIOD: "1d" is not a duration/],
    ['a missing kubeconfig', () => [['--kubeconfig', 'nowhere'], {}], /cannot read kubeconfig nowhere: no such file/],
    ['a broken kubeconfig', () => [[], { KUBECONFIG: broken() }], /broken.kubeconfig: invalid YAML on line \d+$/m],
    ['an unknown context', () => [['--context', 'prod'], {}], /has no context "prod"/],
    [
      'a taken port',
      () => [['--metrics-bind-address', sandbox.temporalAddress], {}],
      /--metrics-bind-address: .*the port is taken/,
    ],
  ] as const)('%s', async ([, given, message]) => {
    const [args, env] = given();
    const { code, stdout, stderr } = await sandbox.evenkeel(['run', ...quiet, ...args], { env });

    expect(code).not.toBe(0);
    expect(stderr).toMatch(message);
    expect((stdout + stderr).trim().split('\n')).toHaveLength(1);
  });
});

test('it is ready on a cluster without CRDs, and picks up those installed later', async () => {
  const evenkeel = await start();
  expect(evenkeel.logs()).toContainEqual(
    expect.objectContaining({ controller: 'external-secrets', msg: 'waiting for the CRDs to be installed' }),
  );

  await sandbox.installCrds('external-secrets');

  await converges();
  expect(await evenkeel.stop()).toMatchObject({ code: 0 });
});

test('a server that is away is named and waited for, and what happened meanwhile is not lost', async () => {
  const proxy = await sandbox.startApiProxy();
  const outage = proxy.intercept(/./, () => 'lose-reply');
  await sandbox.temporalServer.kill();
  const evenkeel = await start({ ready: false, env: { KUBECONFIG: proxy.kubeconfig } });

  await expect
    .poll(readyz(evenkeel))
    .toContain(`[-] kubernetes: cannot reach the Kubernetes API server at ${proxy.url}`);
  await expect.poll(readyz(evenkeel)).toContain(`[-] temporal: Temporal at ${sandbox.temporalAddress}`);
  expect((await evenkeel.readyz()).status).toBe(503);
  for (const address of [proxy.url, sandbox.temporalAddress]) expect(evenkeel.log()).toContain(address);
  const podProbe = async () => (await fetch(`${evenkeel.healthUrl}/readyz?allow=temporal-outage`)).status;
  expect(await podProbe()).toBe(503);

  outage.remove();
  await expect.poll(evenkeel.metrics).toMatch(/^evenkeel_watch_up\{.*\} 1/m);
  await expect.poll(evenkeel.metrics).toMatch(/^evenkeel_wake_queue_length [1-9]/m);
  await expect.poll(podProbe).toBe(200);
  expect(await evenkeel.metrics()).toMatch(/^evenkeel_temporal_up 0$/m);
  expect((await evenkeel.readyz()).status).toBe(503);
  await sandbox.temporalServer.start();
  await evenkeel.ready();

  await sandbox.temporalServer.kill();
  const parent = fanOutFixture(sandbox);
  await parent.create();
  await expect.poll(evenkeel.metrics).toMatch(/^evenkeel_wake_queue_length [1-9]/m);
  await sandbox.wipeTemporal();
  await expect.poll(parent.status).toMatchObject({ conditions: READY });
});

test('a missing RBAC right is named, and the rights that it declares are enough for separate roles', async () => {
  const name = sandbox.uniqueName('account');
  const rules = externalSecrets.rights.map(({ group, ...rule }) => ({ apiGroups: [group], ...rule }));
  const without = (verb: string) =>
    rules.map((rule) =>
      rule.resources[0] === 'externalsecrets' ? { ...rule, verbs: rule.verbs.filter((each) => each !== verb) } : rule,
    );
  const env = { KUBECONFIG: await sandbox.serviceAccountKubeconfig({ name, rules: without('list') }) };

  const watcher = await start({ ready: false, env, args: ['--role', 'watcher'] });
  await start({ env, args: ['--role', 'worker'] });
  await expect
    .poll(readyz(watcher))
    .toContain('the RBAC right "list" on externalsecrets.external-secrets.io is missing');

  await sandbox.serviceAccountKubeconfig({ name, rules: without('create') });
  const parent = fanOutFixture(sandbox);
  await parent.namespaces(1);
  await parent.create();
  await expect
    .poll(parent.run)
    .toMatchObject({ reason: 'Forbidden', fix: expect.stringContaining('"create" on externalsecrets') });

  await sandbox.serviceAccountKubeconfig({ name, rules });
  await expect.poll(parent.status).toMatchObject({ conditions: READY });
  await sandbox.cluster.delete(parent.ref);
  await expect.poll(parent.get).toBeUndefined();
});

test('a watch that has expired lists again, and finds what it missed', async () => {
  const proxy = await sandbox.startApiProxy();
  const evenkeel = await start({ env: { KUBECONFIG: proxy.kubeconfig } });
  const parent = await converges();
  await sandbox.idle();
  const watch = proxy.hold(({ isWatch, path }) => isWatch && path === '/api/v1/namespaces');
  proxy.cut();
  await watch.arrived;

  await parent.namespaces(1);
  watch.release({ status: 410, reason: 'Expired' });

  await expect.poll(parent.served).toHaveLength(2);
  await expect
    .poll(evenkeel.metrics)
    .toContain('evenkeel_watch_lists_total{controller="external-secrets",resource="namespaces"} 2');
});

test('a watch whose connection goes silent fails at its deadline', async () => {
  const proxy = await sandbox.startApiProxy();
  const connection = new ApiConnection(loadKubeConfig({ kubeconfig: proxy.kubeconfig }));
  const { resourceVersion } = (await sandbox.cluster.request('GET', '/api/v1/namespaces')).metadata;
  const options = { resourceVersion, seconds: 3, signal: new AbortController().signal, onOpen: () => proxy.silence() };

  const watching = (async () => {
    for await (const event of watchEvents(connection, NAMESPACES, options)) expect(event.type).not.toBe('ERROR');
  })();

  await expect(watching).rejects.toThrow(`${proxy.url}: timed out`);
});
