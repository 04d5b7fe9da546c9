import { beforeAll, describe, test } from 'vitest';

import { startGateway } from '../../support/gateway.js';
import {
  gatewayProxy,
  keyPair,
  pluginConfig,
  secret,
  slice,
  tlsSecret,
  workload,
} from '../../support/ingress-manifests.js';
import { useSandbox } from '../../support/sandbox.js';
import { ADDRESS, MODES, siteWithGateway, startController } from './site.js';

const sandbox = useSandbox({ crds: ['apisix'] });
let evenkeel;

beforeAll(async () => void (evenkeel = await startController(sandbox, ['--log-level', 'debug'])));

describe.concurrent('a gateway in trouble', () => {
  test('one standalone instance that is down holds back no other, and is refilled after each restart', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context, { mode: 'apisix-standalone', endpoints: 2 });
    const [, second] = site.gateway.endpoints;
    await second.down();
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Converged Applied');
    expect(await site.addresses('shop')).toEqual([{ ip: ADDRESS }]);
    await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Retrying GatewayUnreachable');

    await second.up();
    await expect.poll(() => site.reach('/', { endpoint: 1 })).toBe('192.0.2.1');
    await site.idle();
    await second.restart();
    await expect.poll(() => site.reach('/', { endpoint: 1 })).toBe('192.0.2.1');
    expect(await evenkeel.metrics()).toMatch(
      new RegExp(
        `apisix_ingress_adc_sync_total\\{config_name="${site.proxy}",resource_type="all",status="failure"\\} [1-9]`,
      ),
    );
  });

  test('while it is down Ingresses wait, and afterwards it catches up on all that it missed', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    await site.apply(workload('web', '192.0.2.1'), site.ingress('old', { paths: [{ path: '/old' }] }));
    await expect.poll(() => site.reach('/old')).toBe('192.0.2.1');
    site.gateway.setEtcd('down');
    await site.delete('Ingress', 'old');
    await site.apply(site.ingress('new', { paths: [{ path: '/new' }] }));
    await expect.poll(() => site.run('Ingress', 'new')).toBe('Waiting GatewayError');
    expect(await site.addresses('new')).toBeUndefined();

    site.gateway.setEtcd('up');
    await expect.poll(() => [site.reach('/old'), site.reach('/new')]).toEqual([404, '192.0.2.1']);
    await site.idle();
  });

  test('an Ingress that was refused converges as soon as its proxy leads to a gateway that takes it', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    site.gateway.endpoints[0].inject({ type: 'error', method: 'PUT', path: 'routes', status: 400 });
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Blocked GatewayRejected');
    await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Converged Converged');

    const other = await startGateway({}, context);
    await site.apply(gatewayProxy('main', { mode: other.mode, endpoints: other.urls, adminKey: other.adminKey }));
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Converged Applied');
    expect(other.list('routes')).toHaveLength(1);
  });

  test('an Ingress that was refused converges by itself once the gateway stops refusing', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    const refusing = site.gateway.endpoints[0].inject({ type: 'error', method: 'PUT', path: 'routes', status: 400 });
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Blocked GatewayRejected');
    refusing.clear();
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Converged Applied');
  });

  test('a write that arrives after a newer one is undone', async (context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context);
    await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Converged Applied');
    const late = site.gateway.endpoints[0].inject({ type: 'hold', method: 'PUT', times: 1 });
    await site.apply(slice('web', ['192.0.2.2']));
    await expect.poll(() => late.hits).toBe(1);
    await site.apply(slice('web', ['192.0.2.3']));
    await expect.poll(() => site.reach('/')).toBe('192.0.2.3');

    await late.release();
    expect(site.reach('/')).toBe('192.0.2.2');
    await expect.poll(() => site.reach('/')).toBe('192.0.2.3');
  });

  test.for(MODES)('in mode %s no secret reaches a history, a log, an Event or a metric', async (mode, context) => {
    const { expect } = context;
    const site = await siteWithGateway(sandbox, context, { mode, adminKey: 'MARKER-admin-key' });
    const { gateway } = site;
    const pair = keyPair('marked');
    const shop = (key) =>
      site.ingress('shop', {
        tls: [{ secretName: 'tls' }],
        annotations: { 'enable-csrf': 'true', 'csrf-key': key, 'plugin-config-name': 'extra' },
      });
    await site.apply(
      tlsSecret('tls', pair),
      secret('values', { header: 'MARKER-plugin' }),
      pluginConfig('extra', [{ name: 'key-auth', secretRef: 'values' }]),
      shop('MARKER-first'),
    );
    await expect.poll(() => site.run('Ingress', 'shop')).toBe('Converged Applied');

    const refusing = gateway.endpoints[0].inject({ type: 'echo', method: 'PUT' });
    await site.apply(shop('MARKER-second'), tlsSecret('tls', keyPair('renewed')));
    await expect.poll(() => site.warnings('shop')).toMatch(/GatewayRejected/);
    refusing.clear();

    const failing = gateway.endpoints[0].inject({ type: 'echo', method: 'PUT', status: 503 });
    const auth = { type: 'AdminKey', adminKey: { valueFrom: { secretKeyRef: { name: 'admin', key: 'key' } } } };
    await site.apply(
      secret('admin', { key: 'MARKER-wrong-key' }),
      gatewayProxy('main', { mode, endpoints: gateway.urls, auth }),
    );
    await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Retrying GatewayUnauthorized');
    await site.apply(secret('admin', { key: gateway.adminKey }));
    await expect.poll(() => failing.hits).toBeGreaterThan(0);
    failing.clear();
    await expect.poll(() => gateway.route({}).plugins.csrf?.key).toBe('MARKER-second');
    await site.apply(shop('MARKER-third'));
    await expect.poll(() => gateway.route({}).plugins.csrf?.key).toBe('MARKER-third');
    await site.idle();

    const events = JSON.stringify(await sandbox.cluster.list('Event'));
    const everything = [await sandbox.histories(), evenkeel.log(), events, await evenkeel.metrics()].join('\n');
    const keyLines = [pair, keyPair('renewed')].map(({ key }) => key.split('\n')[5]);
    for (const marker of ['MARKER', btoa('MARKER'), ...keyLines])
      expect(everything.includes(marker), marker).toBe(false);
  });
});

test('work grows with the change: a bulk creation, an endpoint change and a restart', async (context) => {
  const { expect } = context;
  const site = await siteWithGateway(sandbox, context);
  const { gateway, namespace } = site;
  const names = Array.from({ length: 60 }, (_, index) => `n${index}`);
  const manifests = names.map((name, index) =>
    site.ingress(name, { paths: [{ path: `/${name}`, service: index < 2 ? 'few' : 'web' }] }),
  );
  const requests = sandbox.mark();
  await site.apply(workload('web', '192.0.2.1'), workload('few', '192.0.2.2'), secret('unrelated', { key: 'value' }));
  await Promise.all(manifests.map((manifest) => site.apply(manifest)));
  const addressed = async () =>
    (await sandbox.cluster.list('Ingress', { namespace })).filter(({ status }) => status.loadBalancer.ingress).length;
  await expect.poll(addressed).toBe(names.length);
  await sandbox.idle();
  expect(gateway.writes().filter(({ path }) => !path.includes('plugin_configs'))).toHaveLength(3 * names.length);
  expect(
    (await sandbox.runs()).filter(({ workflowId }) => workflowId.startsWith(`ingress/${namespace}/`)).length,
  ).toBeLessThan(names.length);

  gateway.clearRequests();
  const change = sandbox.mark();
  await site.apply(slice('few', ['192.0.2.3']));
  await expect.poll(() => [site.reach('/n0'), site.reach('/n1')]).toEqual(['192.0.2.3', '192.0.2.3']);
  await sandbox.idle();
  expect(gateway.writes()).toHaveLength(2);
  expect(gateway.requests.filter(({ path }) => !/^\/apisix\/admin\/\w+\/[\w-]+$/.test(path))).toEqual([]);
  expect(change.requests().filter(({ verb, resource }) => verb === 'list' && resource === 'ingresses')).toEqual([]);

  // One tenant's slip blocks the proxy, and must not make the others' edits list everything.
  const moved = (name: string, options = {}) => site.ingress(name, { paths: [{ path: `/${name}/moved` }], ...options });
  await site.apply(moved('n2', { className: 'mistyped' }));
  await expect.poll(() => site.run('Ingress', 'n2')).toBe('Blocked IngressClassMissing');
  await expect.poll(() => site.run('GatewayProxy', 'main')).toBe('Blocked DeletionsHeld');
  // The slip's own passes may still be listing, so each try edits another Ingress.
  const unedited = names.slice(3);
  const listsOfAnEdit = async () => {
    const [name, edit] = [unedited.shift(), sandbox.mark()];
    await site.apply(moved(name));
    await expect.poll(() => site.reach(`/${name}`)).toBe(404);
    return edit.requests().filter(({ verb, resource }) => verb === 'list' && resource === 'ingresses');
  };
  await expect.poll(listsOfAnEdit, { interval: 1000 }).toEqual([]);
  expect(await site.run('GatewayProxy', 'main')).toBe('Blocked DeletionsHeld');
  await site.apply(moved('n2'));
  await expect.poll(() => site.reach('/n2')).toBe(404);
  await sandbox.idle();

  await evenkeel.stop();
  gateway.clearRequests();
  const [restart, before] = [sandbox.mark(), new Set((await sandbox.runs()).map(({ runId }) => runId))];
  await startController(sandbox);
  const started = async () =>
    (await sandbox.runs())
      .filter(({ runId }) => !before.has(runId))
      .map(({ workflowId, status }) => `${workflowId} ${status.name}`);
  await expect.poll(started).toContain('sweep/ingress COMPLETED');
  await sandbox.idle();
  expect((await started()).filter((run) => !run.startsWith('sweep/'))).toEqual([]);
  expect([gateway.writes(), restart.writes()]).toEqual([[], []]);
  expect(requests.requests().filter(({ resource, name }) => resource === 'secrets' && name === 'unrelated')).toEqual(
    [],
  );
});
