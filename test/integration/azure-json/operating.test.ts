import pMap from 'p-map';
import { afterEach, expect, test } from 'vitest';

import { useAzure } from '../../support/azure-fleet.js';
import { base64, identityId, userAssigned } from '../../support/azure.js';
import { useSandbox } from '../../support/sandbox.js';

// On Cluster API v1beta1. Each test runs Evenkeel with its own settings, over its own pools.
const sandbox = useSandbox({ crds: ['cluster-api/v1beta1'] });
const azure = useAzure(sandbox, 'v1beta1');
const OWN_IDENTITY = { identity: 'SystemAssigned' };
const ACTIVITY_QUEUE = 2;
const BATCH = 'azuremachinepoolbatch/all';
const running = [];

async function start(filter: string, args = [], env = {}) {
  const evenkeel = await sandbox.startEvenkeel({
    args: ['--controllers', 'azure-json', '--azure-watch-filter', filter, '--resync-period', '1000h', ...args],
    env: { ...azure.env, ...env },
  });
  running.push(evenkeel);
  return evenkeel;
}

const labelled = (filter: string, name = 'workers') => ({ name, labels: { 'cluster.x-k8s.io/watch-filter': filter } });
const names = (count: number) => Array.from({ length: count }, (_, index) => `pool-${index}`);

function sweep() {
  const options = { workflowId: sandbox.uniqueName('by-hand'), taskQueue: 'evenkeel', args: [{ name: 'azure-json' }] };
  return sandbox.client.workflow.execute('sweep', options);
}

async function clientIdsIn({ namespace }) {
  const secrets = await sandbox.cluster.list('Secret', { namespace, labelSelector: 'oak=owned' });
  return secrets.map(({ data }) => JSON.parse(atob(data['azure.json'])).userAssignedIdentityID);
}

afterEach(() => Promise.all(running.splice(0).map((evenkeel) => evenkeel.stop())));

test("the watch filter is about the pool, so its Secret's and its Cluster's changes still count", async () => {
  await start('blue');
  const fleet = await azure.createFleet();
  await fleet.addPool(OWN_IDENTITY, labelled('green', 'other'));
  await fleet.addPool(OWN_IDENTITY, labelled('blue'));
  await expect.poll(fleet.file).toMatchObject({ resourceGroup: 'oak' });

  await fleet.delete('Secret/workers-azure-json');
  await expect.poll(fleet.secret).toBeDefined();
  await sandbox.cluster.create(fleet.manifests.controlPlane());
  const infrastructureRef = fleet.manifests.ref('AzureManagedCluster', 'fir');
  const controlPlaneRef = fleet.manifests.ref('AzureManagedControlPlane', 'fir-cp');
  await fleet.patch('Cluster/oak', { spec: { infrastructureRef, controlPlaneRef } });
  await expect.poll(fleet.file).toMatchObject({ resourceGroup: 'fir-rg' });

  await sweep();
  expect([await fleet.secret('other'), await fleet.status('other')]).toEqual([undefined, undefined]);
  await fleet.patch('AzureMachinePool/other', { metadata: labelled('blue', 'other') });
  await expect.poll(() => fleet.secret('other')).toBeDefined();
});

test("takeover mode adopts CAPZ's Secret and no user's, and shared mode hands it back", async () => {
  const fleet = await azure.createFleet();
  const create = (pool, labels) =>
    sandbox.cluster.create({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: fleet.namespace, name: `${pool}-azure-json`, labels },
      data: { 'azure.json': base64('{}') },
    });
  const labels = async () => (await fleet.secret()).metadata.labels;
  await create('workers', { oak: 'owned', team: 'a' });
  const own = await create('custom', {});
  await fleet.addPool(OWN_IDENTITY, labelled('swap'));
  await fleet.addPool(OWN_IDENTITY, labelled('swap', 'custom'));

  const mark = sandbox.mark();
  const takeover = await start('swap', ['--azure-secret-mode', 'takeover']);
  await expect.poll(labels).toEqual({ 'evenkeel.dev/azure-json': 'owned', team: 'a' });
  await sandbox.idle();
  expect(mark.writes()).toMatchObject([{ verb: 'update', name: 'workers-azure-json' }]);
  const { data } = await fleet.secret();

  await takeover.stop();
  await start('swap');
  await expect.poll(labels).toEqual({ oak: 'owned', team: 'a' });
  expect([(await fleet.secret()).data, await fleet.secret('custom')]).toEqual([data, own]);
});

test('a failed read of the Cluster is retried, and a lost race to create is read again', async () => {
  const proxy = await sandbox.startApiProxy();
  await start('race', [], { KUBECONFIG: proxy.kubeconfig });
  const fleet = await azure.createFleet();
  const outage = proxy.intercept(/^GET .*\/clusters\/oak/, () => ({ status: 500 }));
  await fleet.addPool(OWN_IDENTITY, labelled('race'));
  await expect.poll(fleet.status).toMatchObject({ state: 'Retrying', reason: 'KubernetesError' });

  const race = proxy.intercept(/^POST .*\/secrets/, async ({ body }) => {
    await sandbox.cluster.create({ ...JSON.parse(body), data: { 'azure.json': base64('{}') } });
  });
  outage.remove();
  await expect.poll(fleet.file).toMatchObject({ vmType: 'vmss' });
  expect(race.caught).toHaveLength(1);
  expect(await fleet.events()).toEqual([]);
});

test('pools that share an identity share its lookup, cost a resync nothing, and all follow it when it is made anew', async () => {
  const count = 30;
  const first = await start('many');
  const fleet = await azure.createFleet();
  await pMap(names(count), (name) => fleet.addPool(fleet.userAssigned, labelled('many', name)), { concurrency: 32 });
  await expect.poll(() => clientIdsIn(fleet)).toEqual(Array(count).fill('cid-1'));
  await sandbox.idle();
  expect(azure.standIn.received('token', fleet.principal.clientId).length).toBeLessThanOrEqual(2);
  expect(fleet.lookups().length).toBeLessThanOrEqual(5);

  const mark = sandbox.mark();
  expect((await sweep()).message).toMatch(/ and woke 1$/);
  await sandbox.idle();
  expect(mark.writes()).toEqual([]);

  // A new process, so as not to wait for the cached answer to expire.
  await first.stop();
  azure.standIn.setIdentity(fleet.resourceId, 'cid-2');
  await start('many');
  await expect.poll(() => clientIdsIn(fleet)).toEqual(Array(count).fill('cid-2'));
  await sandbox.idle();
});

test('a burst of pools is written by one batch, which leaves a failing or paused pool to its own run', async () => {
  await start('burst');
  const fleet = await azure.createFleet();
  const { namespace } = fleet;
  const other = identityId(`other-${namespace}`);
  azure.standIn.setIdentity(other, 'cid-2');
  const specs = [fleet.userAssigned, userAssigned(other), OWN_IDENTITY];
  const add = (spec, name, annotations = {}) => fleet.addPool(spec, { ...labelled('burst', name), annotations });
  await pMap(
    [
      ...names(36).map((name, index) => () => add(specs[index % 3], name)),
      () => add(userAssigned(identityId('unknown')), 'failing'),
      () => add(OWN_IDENTITY, 'paused', { 'evenkeel.dev/paused': 'why' }),
    ],
    (create) => create(),
    { concurrency: 16 },
  );

  await expect.poll(() => fleet.status('failing')).toMatchObject({ state: 'Blocked', reason: 'AzureIdentityNotFound' });
  await expect.poll(() => fleet.status('paused')).toMatchObject({ state: 'Paused' });
  await expect.poll(() => clientIdsIn(fleet)).toHaveLength(36);
  const files = await Promise.all(names(36).map(fleet.file));
  expect(files.map((file) => file.userAssignedIdentityID)).toEqual(
    Array(12).fill(['cid-1', 'cid-2', undefined]).flat(),
  );
  expect([await fleet.secret('failing'), await fleet.secret('paused')]).toEqual([undefined, undefined]);
  expect(fleet.lookups()).toHaveLength(1);
  await sandbox.idle(BATCH);
  const statuses = await Promise.all(names(36).map(fleet.status));
  expect(statuses.filter(Boolean).length).toBeLessThanOrEqual(20);

  const batched = `amp/${namespace}/pool-${statuses.indexOf(undefined)}`;
  const show = async (command) =>
    JSON.parse((await sandbox.evenkeel([command, batched, '-o', 'json'], { env: azure.env })).stdout);
  const changes = [{ action: 'create', count: 1, names: [`${batched.slice(4)}-azure-json`] }];
  expect((await show('history')).runs).toMatchObject([{ state: 'Converged', changes }]);
  expect(await show('describe')).toMatchObject({ state: 'Converged', run: { workflowId: BATCH, changes } });

  await fleet.patch('AzureMachinePool/paused', { metadata: { annotations: null } });
  await fleet.delete('AzureMachinePool/failing');
  // One change of the Cluster is a burst too, and the runs that it left open hear of the next.
  await fleet.patch('Cluster/oak', { spec: { paused: true } });
  await expect.poll(() => fleet.status('pool-35')).toMatchObject({ state: 'Paused' });
  await fleet.patch('AzureCluster/oak', { spec: { resourceGroup: 'moved' } });
  await fleet.patch('Cluster/oak', { spec: { paused: false } });
  await expect.poll(() => fleet.file('pool-35')).toMatchObject({ resourceGroup: 'moved' });
  await sandbox.idle();
});

test('the sweep gives the pools that it finds without a Secret to one batch, also past the size of a scope', async () => {
  const count = 210;
  const fleet = await azure.createFleet();
  await pMap(names(count), (name) => fleet.addPool(fleet.userAssigned, labelled('found', name)), { concurrency: 32 });
  await start('found');
  await expect.poll(() => clientIdsIn(fleet), { interval: 1000 }).toEqual(Array(count).fill('cid-1'));
  await sandbox.idle(BATCH);

  const own = (await sandbox.runs()).filter(({ workflowId }) => workflowId.includes(fleet.namespace));
  expect([own, fleet.lookups().length]).toEqual([[], 1]);
});

test('one limit on lookups holds across workers', async () => {
  const args = ['--azure-lookups-per-second', '1'];
  await Promise.all([start('slow', args), start('slow', [...args, '--role', 'worker'])]);
  const fleet = await azure.createFleet();
  const startedAt = Date.now();
  await pMap(names(12), (name) => {
    azure.standIn.setIdentity(identityId(name), name);
    return fleet.addPool(userAssigned(identityId(name)), labelled('slow', name));
  });
  await expect.poll(() => clientIdsIn(fleet)).toHaveLength(12);

  // Temporal allows a burst of four. Two workers that each kept the limit for themselves could be done in five seconds.
  expect(azure.standIn.received('lookup', fleet.principal.clientId).at(-1).time - startedAt).toBeGreaterThan(7000);
  const { pollers } = await sandbox.client.workflowService.describeTaskQueue({
    namespace: sandbox.temporalNamespace,
    taskQueue: { name: 'evenkeel-azure' },
    taskQueueType: ACTIVITY_QUEUE,
  });
  expect(pollers.filter(({ ratePerSecond }) => ratePerSecond === 1)).toHaveLength(2);
});
