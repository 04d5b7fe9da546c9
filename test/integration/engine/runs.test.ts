import { beforeAll, describe, expect, test } from 'vitest';

import { reportSync } from '../../../sandbox/external-secrets/operator-stand-in.js';
import { childSpec, fanOutFixture, READY } from '../../support/fan-out.js';
import { useSandbox } from '../../support/sandbox.js';

const sandbox = useSandbox({ crds: ['external-secrets'] });
let evenkeel;
let proxy;

beforeAll(async () => {
  proxy = await sandbox.startApiProxy();
  evenkeel = await sandbox.startEvenkeel({
    env: { KUBECONFIG: proxy.kubeconfig },
    args: ['--controllers', 'external-secrets'],
  });
});

const handleOf = ({ workflowId }) => sandbox.client.workflow.getHandle(workflowId);

async function summariesOf(parent) {
  const { events } = await handleOf(parent).fetchHistory();
  const steps = events.filter(
    (event) => event.markerRecordedEventAttributes || event.activityTaskScheduledEventAttributes,
  );
  return steps.flatMap(({ userMetadata }) =>
    userMetadata ? JSON.parse(Buffer.from(userMetadata.summary.data).toString()) : [],
  );
}

/** Waits for the sweep that a restart asks for. */
async function restart(whileDown?: () => Promise<unknown>) {
  await evenkeel.stop();
  await whileDown?.();
  const sweep = sandbox.client.workflow.getHandle('sweep/external-secrets');
  const startedAt = Date.now();
  await evenkeel.start();
  await expect.poll(async () => Number((await sweep.describe()).closeTime)).toBeGreaterThan(startedAt);
  return sweep.result();
}

describe('a large fan-out', () => {
  let parent;
  let namespaces;

  test('shows as a few named steps, in batches, and its run closes with a record of the change', async () => {
    parent = fanOutFixture(sandbox);
    namespaces = await parent.namespaces(520);
    await parent.create();

    await expect
      .poll(parent.status, { timeout: 150_000 })
      .toMatchObject({ provisionedNamespaces: namespaces, conditions: READY });
    const result = await handleOf(parent).result();
    expect(result).toMatchObject({ state: 'Converged', object: { kind: 'ClusterExternalSecret', name: parent.name } });
    expect(result.causes).toContain(`ClusterExternalSecret ${parent.name} was created`);
    expect(result.changes).toContainEqual(expect.objectContaining({ action: 'create', kind: 'ExternalSecret' }));
    expect((await summariesOf(parent)).slice(0, 4)).toEqual([
      'read the ClusterExternalSecret',
      'compare every namespace',
      'create 500 ExternalSecrets, update 500 Namespaces',
      expect.stringMatching(/^create \d+ ExternalSecrets/),
    ]);
  });

  test('one new namespace costs three writes, and no list beyond it', async () => {
    const mark = sandbox.mark();
    const [namespace] = await parent.namespaces(1);

    await expect.poll(async () => (await parent.status()).provisionedNamespaces).toContain(namespace);
    await handleOf(parent).result();
    expect(mark.writes().map(({ resource }) => resource)).toEqual([
      'namespaces',
      'externalsecrets',
      'clusterexternalsecrets/status',
    ]);
    expect(mark.requests().filter((request) => request.verb === 'list' && request.namespace !== namespace)).toEqual([]);
  });

  test("a small parent's edit beside it lists no namespaces", async () => {
    const small = fanOutFixture(sandbox);
    const [namespace] = await small.namespaces(1);
    await small.create();
    await expect.poll(small.served).toEqual([namespace]);
    await handleOf(small).result();
    const mark = sandbox.mark();

    await small.edit({ externalSecretSpec: childSpec('second') });

    await expect.poll(() => small.child(namespace)).toMatchObject({ spec: childSpec('second') });
    expect(mark.requests().filter((request) => request.verb === 'list' && request.namespace !== namespace)).toEqual([]);
  });

  test('a restart over it writes nothing and wakes nothing', async () => {
    const mark = sandbox.mark();
    expect(await restart()).toMatchObject({ message: 'compared 2 objects and woke 0' });
    expect(mark.writes()).toEqual([]);
  });
});

describe.concurrent('a run', () => {
  test('serves a wake that arrives during a pass with another pass', async ({ expect }) => {
    const parent = fanOutFixture(sandbox);
    await parent.namespaces(1);
    const status = proxy.hold(new RegExp(`^PATCH .*/${parent.name}/status`), { times: 1 });
    await parent.create();
    await status.arrived;

    await parent.namespaces(1);
    status.release();

    await expect.poll(async () => (await parent.status())?.provisionedNamespaces).toHaveLength(2);
  });

  test('starts its pass over when its object is made anew under the same name', async ({ expect }) => {
    const parent = fanOutFixture(sandbox);
    const [namespace] = await parent.namespaces(1);
    const comparison = proxy.hold(({ query }) => query.get('fieldSelector') === `metadata.name=${parent.name}`, {
      times: 1,
    });
    await parent.create();
    await comparison.arrived;

    await sandbox.cluster.delete(parent.ref);
    await sandbox.cluster.patch(parent.ref, { metadata: { finalizers: [] } });
    const second = await parent.create({ externalSecretSpec: childSpec('second') });
    comparison.release();

    await expect.poll(parent.status).toMatchObject({ conditions: READY });
    expect(await parent.child(namespace)).toMatchObject({
      metadata: { generation: 1, ownerReferences: [{ uid: second.metadata.uid }] },
      spec: childSpec('second'),
    });
  });

  test('answers more askers at once than Temporal allows updates', async ({ expect }) => {
    const parent = fanOutFixture(sandbox);
    await parent.create();

    const answers = await Promise.all(Array.from({ length: 15 }, parent.reconcile));

    expect(answers.map(({ state }) => state)).toEqual(answers.map(() => 'Converged'));
  });

  test('is asked again when it is terminated with a request unanswered', async ({ expect }) => {
    const parent = fanOutFixture(sandbox);
    const read = proxy.hold(new RegExp(`^GET .*/clusterexternalsecrets/${parent.name}$`), { times: 1 });
    const answer = parent.reconcile();
    await read.arrived;

    await handleOf(parent).terminate();

    expect(await answer).toMatchObject({ state: 'Converged', reason: 'NotFound' });
    read.release();
  });

  test('continues as new under a stream of wakes, whatever they carry, and keeps what failed in scope', async ({
    expect,
  }) => {
    const parent = fanOutFixture(sandbox);
    const [blocked] = await parent.namespaces(1);
    await parent.createForeign(blocked);
    await parent.create();
    await expect.poll(parent.run).toMatchObject({ state: 'Blocked' });
    const { runId } = await handleOf(parent).describe();

    for (const junk of [undefined, null, 7, 'text', { scope: [1], causes: {}, asker: {} }])
      await handleOf(parent).signal('wake', junk);
    while ((await handleOf(parent).describe()).runId === runId) {
      await Promise.all(Array.from({ length: 50 }, () => handleOf(parent).signal('wake', { scope: ['default'] })));
      // Temporal refuses a task that closes the run while signals arrive. A query waits for that task.
      await Promise.allSettled([handleOf(parent).query('status')]);
    }

    const { events } = await handleOf(parent).fetchHistory();
    const input = JSON.parse(
      Buffer.from(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data).toString(),
    );
    expect(input.carried.unfinished).toEqual({ everything: false, keys: [blocked] });
    expect(await parent.reconcile()).toMatchObject({ state: 'Blocked', reason: 'ForeignExternalSecret' });
  });
});

describe('the sweep', () => {
  test('repairs what changed while nothing was watching, and closes a run whose cause has gone', async () => {
    const [edited, stuck, stranded] = [fanOutFixture(sandbox), fanOutFixture(sandbox), fanOutFixture(sandbox)];
    const [namespace] = await edited.namespaces(1);
    await edited.create();
    await stuck.create({ refreshTime: 'soon' });
    await expect.poll(edited.served).toEqual([namespace]);
    await expect
      .poll(() => sandbox.runs(`EvenkeelName = "${stuck.name}" AND EvenkeelState = "Blocked"`))
      .toHaveLength(1);

    await restart(async () => {
      const child = await edited.child(namespace);
      const { metadata } = child;
      // A child under an earlier name goes only once the one that replaces it has synced.
      await reportSync(sandbox.cluster, child);
      await edited.createForeign(namespace, { name: 'earlier-name', ownerReferences: metadata.ownerReferences });
      await sandbox.cluster.patch(`Namespace/${namespace}`, {
        metadata: { finalizers: [edited.finalizer, stranded.finalizer] },
      });
      await sandbox.cluster.patch(stuck.ref, { metadata: { finalizers: [] } });
      await sandbox.cluster.delete(stuck.ref);
    });

    await expect.poll(() => edited.finalizersOn(namespace)).toEqual([edited.finalizer]);
    await expect.poll(() => edited.child(namespace, 'earlier-name')).toBeUndefined();
    expect(await handleOf(stuck).result()).toMatchObject({ reason: 'NotFound' });
  });

  test("takes over the Operator's children without a write, and counts the keys that it set as ours", async () => {
    const parent = fanOutFixture(sandbox);
    const [namespace] = await parent.namespaces(1);
    const spec = {
      ...childSpec(),
      refreshInterval: '90s',
      target: { immutable: false, template: { type: '' } },
      dataFrom: [],
    };
    let mark;

    await restart(async () => {
      const stored = await parent.create(
        { externalSecretSpec: spec, externalSecretMetadata: { labels: { tier: 'web' } } },
        { finalizers: ['externalsecrets.external-secrets.io/clusterexternalsecret-cleanup'] },
      );
      const { apiVersion, kind, metadata } = stored;
      const owner = {
        apiVersion,
        kind,
        name: parent.name,
        uid: metadata.uid,
        controller: true,
        blockOwnerDeletion: true,
      };
      await sandbox.cluster.request(
        'POST',
        `/apis/${apiVersion}/namespaces/${namespace}/externalsecrets?fieldManager=external-secrets`,
        {
          apiVersion,
          kind: 'ExternalSecret',
          metadata: { name: parent.name, labels: { tier: 'web' }, ownerReferences: [owner] },
          spec: { ...childSpec(), refreshInterval: '1m30s', target: { template: { metadata: {} } } },
        },
      );
      await sandbox.cluster.patch(`Namespace/${namespace}`, { metadata: { finalizers: [parent.finalizer] } });
      await sandbox.cluster.status(parent.ref, {
        externalSecretName: parent.name,
        provisionedNamespaces: [namespace],
        conditions: READY,
      });
      mark = sandbox.mark();
    });
    expect(await parent.reconcile()).toMatchObject({ state: 'Converged' });
    expect(mark.writes()).toEqual([]);

    await parent.edit({ externalSecretMetadata: null });
    await expect.poll(async () => (await parent.child(namespace)).metadata.labels).toBeUndefined();
  });
});

test('a parent without a spec is Ready, and serves nothing', async () => {
  const bare = fanOutFixture(sandbox);
  await sandbox.cluster.create({
    apiVersion: 'external-secrets.io/v1',
    kind: 'ClusterExternalSecret',
    metadata: { name: bare.name },
  });
  await expect.poll(bare.status).toEqual({ externalSecretName: bare.name, conditions: READY });
});
