import { beforeAll, describe, test } from 'vitest';

import { approvalOf } from '../../../engine/rules/guard.js';
import { reportSync } from '../../../sandbox/external-secrets/operator-stand-in.js';
import { childSpec, fanOutFixture } from '../../support/fan-out.js';
import { useSandbox } from '../../support/sandbox.js';

const LIMIT = 'evenkeel.dev/max-deletions';
const RECORD = 'evenkeel.dev/deletion-guard';
const APPROVAL = 'evenkeel.dev/approved-deletions';
const WAVES = 'evenkeel.dev/waves';
const PAUSED = 'evenkeel.dev/paused';

const sandbox = useSandbox({ crds: ['external-secrets'] });
let evenkeel;

beforeAll(async () => {
  evenkeel = await sandbox.startEvenkeel({ args: ['--max-deletions', '6'] });
});

async function served(expect, count: number, annotations: Record<string, string>) {
  const parent = fanOutFixture(sandbox);
  const namespaces = await parent.namespaces(count);
  await parent.create({}, { annotations });
  await expect.poll(parent.status).toMatchObject({ provisionedNamespaces: namespaces });

  const keyOf = (child) => child.spec.data[0].remoteRef.key;
  const helpers = {
    held: (what: string) =>
      expect.poll(parent.run).toMatchObject({ reason: 'DeletionsHeld', message: expect.stringContaining(what) }),
    approvalOf: async (shown: string[]) =>
      approvalOf(
        await parent.get(),
        shown.map((name) => `${name}/${parent.name}`),
      ),
    approve: async (shown: string[]) => parent.annotate({ [APPROVAL]: await helpers.approvalOf(shown) }),
    /** The namespaces whose child has this remote key. */
    having: async (key: string) =>
      (await parent.allChildren())
        .filter((child) => keyOf(child) === key)
        .map(({ metadata }) => metadata.namespace)
        .sort(),
    sync: async () => Promise.all((await parent.allChildren()).map((child) => reportSync(sandbox.cluster, child))),
  };
  await helpers.sync();
  return { parent: { ...parent, ...helpers }, namespaces };
}

describe.concurrent('the deletion guard', () => {
  test('holds every deletion of a change over the limit, lets the rest go on, and opens once on approval', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 4, { [LIMIT]: '50%' });
    const newcomer = await sandbox.createNamespace({}, 'zz');

    await parent.edit({ namespaceSelectors: [], namespaces: [namespaces[0], newcomer] });
    await parent.held('3 ExternalSecrets');
    expect(await parent.served()).toEqual([...namespaces, newcomer]);
    expect(await parent.events()).toMatchObject([{ type: 'Warning', reason: 'DeletionsHeld' }]);

    await parent.approve(namespaces.slice(1));
    await expect.poll(parent.served).toEqual([namespaces[0], newcomer]);
    await expect.poll(async () => (await parent.get()).metadata.annotations).toEqual({ [LIMIT]: '50%' });
  });

  test('an approval of fewer deletions, or of an earlier generation, opens nothing', async ({ expect }) => {
    const { parent, namespaces } = await served(expect, 3, { [LIMIT]: '1' });
    await parent.edit({ namespaceSelectors: [] });
    await parent.held('3 ExternalSecrets');

    await parent.approve(namespaces.slice(1));
    expect(await parent.reconcile()).toMatchObject({ reason: 'DeletionsHeld' });
    await sandbox.cluster.patch(parent.ref, {
      metadata: { annotations: { [APPROVAL]: await parent.approvalOf(namespaces) } },
      spec: { refreshTime: '2h' },
    });
    expect(await parent.reconcile()).toMatchObject({ reason: 'DeletionsHeld' });

    expect(await parent.served()).toEqual(namespaces);
  });

  test('deletions that arrive one by one trip it, and it stays shut until nothing is left to delete', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 4, { [LIMIT]: '2' });
    for (const [index, namespace] of namespaces.slice(0, 2).entries()) {
      await parent.deselect(namespace);
      await expect.poll(parent.served).toEqual(namespaces.slice(index + 1));
    }

    await parent.deselect(namespaces[2]);
    await parent.held('1 ExternalSecret ');
    await parent.annotate({ [LIMIT]: '100' });
    expect(await parent.reconcile()).toMatchObject({ reason: 'DeletionsHeld' });

    await sandbox.cluster.patch(`Namespace/${namespaces[2]}`, { metadata: { labels: parent.labels } });
    await expect.poll(parent.run).toMatchObject({ state: 'Converged' });
    expect(await parent.served()).toEqual(namespaces.slice(2));
    expect((await parent.get()).metadata.annotations[RECORD]).not.toContain('held');
  });

  test('covers a rename and the deletion of the parent, but releases a namespace that is being deleted', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 3, { [LIMIT]: '0' });

    await parent.edit({ externalSecretName: 'renamed' });
    await parent.held('3 ExternalSecrets');
    expect((await parent.allChildren()).map(({ metadata }) => metadata.name)).toEqual(
      namespaces.map(() => parent.name),
    );

    await sandbox.cluster.delete(parent.ref);
    await sandbox.cluster.delete(`Namespace/${namespaces[0]}`);
    await expect.poll(() => parent.finalizersOn(namespaces[0])).toEqual([]);
    await parent.held('2 ExternalSecrets');

    await parent.approve(namespaces.slice(1));
    await expect.poll(parent.get).toBeUndefined();
  });

  test('--max-deletions guards a parent that has no annotation', async ({ expect }) => {
    const { parent, namespaces } = await served(expect, 7, {});
    await parent.edit({ namespaceSelectors: [] });
    await parent.held('limit: 6');
    expect(await parent.served()).toEqual(namespaces);
  });
});

describe.concurrent('waves', () => {
  test('a wave starts only once the last is Ready for its new spec, chosen namespaces first', async ({ expect }) => {
    const { parent, namespaces } = await served(expect, 4, { [WAVES]: '1,75%', 'evenkeel.dev/wave-first': 'canary' });
    const [a, b, c, canary] = namespaces;
    await sandbox.cluster.patch(`Namespace/${canary}`, { metadata: { labels: { canary: 'yes' } } });

    await parent.edit({ externalSecretSpec: childSpec('second') });
    await expect.poll(() => parent.having('second')).toEqual([canary]);
    expect(await parent.reconcile()).toMatchObject({
      state: 'Waiting',
      message: expect.stringContaining('wave 1 of 3, 1 of 4'),
    });
    expect(await parent.having('second')).toEqual([canary]);

    await parent.sync();
    await expect.poll(() => parent.having('second')).toEqual([a, b, canary]);
    await parent.sync();
    await expect.poll(() => parent.having('second')).toEqual([a, b, c, canary]);
    await expect.poll(parent.run).toMatchObject({ state: 'Converged' });
  });

  test('a failing wave halts and is named, a missing child is made at once, and a revert repairs', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 3, { [WAVES]: '1' });
    await parent.edit({ externalSecretSpec: childSpec('missing-key') });
    await expect.poll(() => parent.having('missing-key')).toEqual([namespaces[0]]);
    await parent.sync();
    await expect.poll(parent.run).toMatchObject({
      state: 'Blocked',
      reason: 'WaveFailed',
      message: expect.stringContaining(`${namespaces[0]}/${parent.name}`),
    });

    await sandbox.cluster.delete(await parent.child(namespaces[2]));
    await expect.poll(() => parent.having('missing-key')).toEqual([namespaces[0], namespaces[2]]);

    await parent.edit({ externalSecretSpec: childSpec('first') });
    await expect.poll(() => parent.having('first')).toEqual(namespaces.slice(0, 2));
    await parent.sync();
    await expect.poll(() => parent.having('first')).toEqual(namespaces);
  });

  test('wave-wait holds the next wave, a rename goes namespace by namespace, and removing the annotation finishes', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 3, { [WAVES]: '1', 'evenkeel.dev/wave-wait': '1h' });
    const names = async () => (await parent.allChildren()).map(({ metadata }) => metadata.name);

    await parent.edit({ externalSecretName: 'renamed' });
    await expect.poll(names).toContain('renamed');
    await parent.sync();
    await expect
      .poll(parent.run)
      .toMatchObject({ state: 'Waiting', message: expect.stringMatching(/wave 2 of 2.*starts at/) });
    expect(await names()).toEqual(['renamed', parent.name, parent.name]);

    await parent.annotate({ [WAVES]: null });
    await expect.poll(names).toHaveLength(5);
    await parent.sync();
    await expect
      .poll(parent.status)
      .toMatchObject({ externalSecretName: 'renamed', provisionedNamespaces: namespaces });
    expect(await names()).toEqual(['renamed', 'renamed', 'renamed']);
  });
});

describe.concurrent('pauses and malformed annotations', () => {
  test('a pause stops every write but the release of a terminating namespace, and holds up deletion', async ({
    expect,
  }) => {
    const { parent, namespaces } = await served(expect, 2, {});
    await parent.annotate({ [PAUSED]: 'incident' });
    const status = await parent.status();

    await parent.edit({ externalSecretSpec: childSpec('second') });
    await sandbox.cluster.delete(`Namespace/${namespaces[0]}`);
    await expect.poll(() => parent.finalizersOn(namespaces[0])).toEqual([]);
    await sandbox.cluster.delete(parent.ref);

    expect(await parent.reconcile()).toMatchObject({
      state: 'Paused',
      message: expect.stringContaining('holds up its deletion'),
    });
    expect(await parent.having('first')).toContain(namespaces[1]);
    expect(await parent.status()).toEqual(status);
    await parent.annotate({ 'evenkeel.dev/paused-until': new Date(Date.now() + 2000).toISOString() });
    await expect.poll(parent.get).toBeUndefined();
  });

  test.for([LIMIT, WAVES, 'evenkeel.dev/adopt'])(
    'a malformed %s blocks the parent, and protects it meanwhile',
    async (annotation, { expect }) => {
      const { parent, namespaces } = await served(expect, 2, {});

      await sandbox.cluster.patch(parent.ref, {
        metadata: { annotations: { [annotation]: 'ten' } },
        spec: { namespaceSelectors: [], namespaces: [namespaces[0]], externalSecretSpec: childSpec('second') },
      });

      expect(await parent.reconcile()).toMatchObject({
        state: 'Blocked',
        message: expect.stringContaining(`${annotation}: "ten"`),
      });
      expect(await parent.having('first')).toEqual(namespaces);
    },
  );
});

test.for(['a killed worker', 'a killed worker and a wiped Temporal database'])(
  'a held deletion, an approval and a half-finished rollout survive %s',
  async (fault, { expect }) => {
    const [held, approved, rolling] = await Promise.all([
      served(expect, 2, { [LIMIT]: '1' }),
      served(expect, 2, { [LIMIT]: '1' }),
      served(expect, 3, { [WAVES]: '1,2' }),
    ]);
    for (const { parent } of [held, approved]) {
      await parent.edit({ namespaceSelectors: [] });
      await parent.held('2 ExternalSecrets');
    }
    await rolling.parent.edit({ externalSecretSpec: childSpec('second') });
    await expect.poll(() => rolling.parent.having('second')).toHaveLength(1);

    await evenkeel.kill();
    if (fault.includes('wiped')) await sandbox.wipeTemporal();
    await approved.parent.approve(approved.namespaces);
    await rolling.parent.sync();
    await evenkeel.start();

    await expect.poll(approved.parent.served).toEqual([]);
    await expect.poll(() => rolling.parent.having('second')).toEqual(rolling.namespaces.slice(0, 2));
    await held.parent.held('2 ExternalSecrets');
    expect(await held.parent.served()).toEqual(held.namespaces);
  },
);

// This comes last, because no parent can be made after it.
test("deleting the parents' CRD deletes no child, until each parent is orphaned or approved", async ({ expect }) => {
  const [kept, approved] = await Promise.all([served(expect, 1, {}), served(expect, 1, {})]);

  const crd = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterexternalsecrets.external-secrets.io';
  await sandbox.cluster.request('DELETE', crd);
  for (const { parent, namespaces } of [kept, approved]) {
    await parent.held('CRD is being deleted');
    expect(await parent.served()).toEqual(namespaces);
  }

  expect(await sandbox.evenkeel(['approve', approved.parent.workflowId, '--yes'])).toMatchObject({ code: 0 });
  await expect.poll(approved.parent.served).toEqual([]);
  await sandbox.kubectl('delete', kept.parent.ref, '--cascade=orphan', '--timeout=60s');
  const { metadata } = await kept.parent.child(kept.namespaces[0]);
  expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
});
