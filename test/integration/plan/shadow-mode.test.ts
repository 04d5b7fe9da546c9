import { once } from 'node:events';
import { createServer } from 'node:net';

import { expect, onTestFinished, test } from 'vitest';

import { MARKER, useAzure } from '../../support/azure-fleet.js';
import { startGateway } from '../../support/gateway.js';
import { ingress } from '../../support/ingress-manifests.js';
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

const CONTROLLERS = ['azure-json', 'external-secrets', 'ingress'];

/** The samples of one metric, by their label values. */
async function samples(shadow, name: string) {
  const lines = (await shadow.metrics()).matchAll(new RegExp(`^evenkeel_shadow_${name}\\{(.*)\\} (.*)$`, 'gm'));
  return Object.fromEntries([...lines].map(([, labels, value]) => [labels.replace(/\w+=|"/g, ''), Number(value)]));
}

const each = (value) => Object.fromEntries(CONTROLLERS.map((controller) => [controller, value]));
const someInEach = () => each(expect.toSatisfy((count) => count > 0));

/** A port in Temporal's place, which counts who calls. */
async function temporalTripwire() {
  const server = createServer((socket) => {
    tripwire.connections++;
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const tripwire = { address: `127.0.0.1:${server.address().port}`, connections: 0 };
  return tripwire;
}

test('under a read-only account, shadow mode reports what lasts and writes nothing', async () => {
  const [gateway, fleet, temporal] = [await startGateway(), await azure.createFleet(), await temporalTripwire()];
  await fleet.addPool();
  const manifests = [
    ...siteManifests('shop', gateway),
    ingress('store', { className: 'shop', paths: [{ host: '*.example.com' }] }),
    namespace('team', { wants: 'registry' }),
    clusterExternalSecret('registry'),
  ];
  await sandbox.kubectl('apply', '-n', 'shop', '-f', writeManifests(sandbox, manifests));

  const env = { ...azure.env, KUBECONFIG: await readOnlyKubeconfig(sandbox), TEMPORAL_ADDRESS: temporal.address };
  const startShadow = (gracePeriod: string) =>
    sandbox.startEvenkeel({ args: ['--shadow', '--shadow-interval', '1s', '--shadow-grace-period', gracePeriod], env });
  const mark = sandbox.mark();

  // Within the grace period, nothing counts.
  const patient = await startShadow('1h');
  expect(await samples(patient, 'pending_differences')).toEqual(someInEach());
  expect(await samples(patient, 'differences')).toEqual(each(0));
  await patient.stop();
  expect(patient.logs().at(-1)).toMatchObject({ msg: 'stopped' });

  // Nobody acts, so the differences last.
  const shadow = await startShadow('1s');
  const logged = (message: string) => shadow.logs().filter(({ msg }) => msg === message);
  await expect.poll(() => samples(shadow, 'differences')).toEqual(someInEach());
  expect(logged('unexplained difference')).toContainEqual(
    expect.objectContaining({ object: 'ClusterExternalSecret registry', action: 'create', name: 'team/registry' }),
  );
  expect([mark.writes(), gateway.writes()]).toEqual([[], []]);

  // Another controller does the work.
  const other = await sandbox.startEvenkeel({ env: azure.env });
  await expect.poll(() => samples(shadow, 'differences')).toEqual(each(0));
  await sandbox.idle();
  await other.stop();
  const afterwards = sandbox.mark();
  gateway.clearRequests();

  // These two are as the Go controllers leave them.
  const [{ vars, ...route }] = gateway.list('routes');
  gateway.put('routes', route);
  await sandbox.cluster.patch('Namespace/shop', {
    metadata: { finalizers: ['externalsecrets.external-secrets.io/ces-gone'] },
  });
  await expect
    .poll(() => samples(shadow, 'corrections'))
    .toEqual({ 'external-secrets,StrandedFinalizer,false': 1, 'ingress,WildcardHost,true': 1 });
  expect(await samples(shadow, 'differences')).toEqual(each(0));
  expect(logged('deliberate correction that can change where requests go')).toMatchObject([
    { level: 'warn', object: 'Ingress shop/store', correction: 'WildcardHost' },
  ]);
  expect((await plan(sandbox, ['--all'], env)).report.summary).toMatchObject({
    update: 2,
    corrections: 2,
    rerouting: 1,
  });

  // A gateway that is down is not taken for one that agrees.
  await gateway.endpoints[0].down();
  await expect.poll(async () => (await samples(shadow, 'unknown_objects')).ingress).toBeGreaterThan(0);
  expect(await samples(shadow, 'corrections')).toHaveProperty(['ingress,WildcardHost,true']);

  expect([afterwards.writes(), gateway.writes(), temporal.connections]).toEqual([[], [], 0]);
  for (const secret of [MARKER, gateway.adminKey])
    expect(shadow.log() + (await shadow.metrics())).not.toContain(secret);
});

test('an account that lacks a right is not ready, and reports no count that could pass for agreement', async () => {
  const env = { ...azure.env, KUBECONFIG: await sandbox.serviceAccountKubeconfig() };
  const shadow = await sandbox.startEvenkeel({ args: ['--shadow'], env, ready: false });
  await expect.poll(() => samples(shadow, 'comparison_failures_total')).toEqual(someInEach());
  expect(await shadow.readyz()).toMatchObject({ status: 503, text: expect.stringContaining('the RBAC right "list"') });
  expect(await samples(shadow, 'differences')).toEqual({});
});
