import { once } from 'node:events';
import https from 'node:https';

import { describe, test } from 'vitest';

import { AdminClient } from '../../../sandbox/admin-client.js';
import { AuditMark } from '../../../sandbox/audit.js';
import { uniqueName, useSandbox } from '../../support/sandbox.js';

const sandbox = useSandbox({ crds: ['external-secrets'], persistTemporal: true });

const configMap = (name = uniqueName()) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

const externalSecret = (kind, metadata, spec) => ({ apiVersion: 'external-secrets.io/v1', kind, metadata, spec });

const startRun = (workflowId, input = '') =>
  sandbox.client.workflow.start('unserved', { workflowId, taskQueue: 'nobody', args: [input] });

async function throughProxy() {
  const proxy = await sandbox.startApiProxy();
  return { proxy, client: new AdminClient({ ...sandbox.credentials, server: proxy.url }) };
}

describe.concurrent('the cluster', () => {
  test('a parent and its child get the same defaults', async ({ expect }) => {
    const name = uniqueName();
    const spec = { target: { template: { templateFrom: [{ literal: 'a: b' }] } } };
    const parent = await sandbox.cluster.create(
      externalSecret('ClusterExternalSecret', { name }, { externalSecretSpec: spec }),
    );
    const child = await sandbox.cluster.create(externalSecret('ExternalSecret', { name }, spec));

    expect(child.spec).toEqual(parent.spec.externalSecretSpec);
    expect(child.spec).toEqual({
      refreshInterval: '1h0m0s',
      target: {
        creationPolicy: 'Owner',
        deletionPolicy: 'Retain',
        template: { engineVersion: 'v2', mergePolicy: 'Replace', templateFrom: [{ literal: 'a: b', target: 'Data' }] },
      },
    });
  });

  test('the garbage collector knows the custom kinds from the start', async ({ expect }) => {
    const owner = await sandbox.cluster.create(externalSecret('ClusterExternalSecret', { name: uniqueName() }));
    const ownerReferences = [
      { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.metadata.name, uid: owner.metadata.uid },
    ];
    const child = await sandbox.cluster.create(
      externalSecret('ExternalSecret', { name: uniqueName(), ownerReferences }),
    );

    await sandbox.cluster.delete(owner);

    await expect.poll(() => sandbox.cluster.get(child)).toBeUndefined();
  });

  test('a deleted namespace goes', async ({ expect }) => {
    const name = await sandbox.createNamespace();

    await sandbox.cluster.delete(`Namespace/${name}`);

    await expect.poll(() => sandbox.cluster.get(`Namespace/${name}`)).toBeUndefined();
  });

  test('a ServiceAccount has the rights it was given and no others', async ({ expect }) => {
    const rules = [{ apiGroups: [''], resources: ['namespaces'], verbs: ['list'] }];
    const kubeconfig = await sandbox.serviceAccountKubeconfig({ rules });
    const get = (kind) => sandbox.kubectl('--kubeconfig', kubeconfig, 'get', kind);

    await expect.poll(() => get('namespaces')).toContain('kube-system');
    await expect(get('secrets')).rejects.toThrow('forbidden');
  });

  test('a mark lists the later writes of one client', async ({ expect }) => {
    const client = new AdminClient(sandbox.credentials);
    const create = (name) =>
      client.request('POST', '/api/v1/namespaces/default/configmaps', configMap(name), { 'user-agent': 'audited' });
    await create('before');

    const mark = new AuditMark(sandbox.auditLog, 'audited');
    await create('after');
    await client.create(configMap());

    expect(mark.writes()).toMatchObject([{ verb: 'create', resource: 'configmaps' }]);
    await expect.poll(() => mark.writes()).toMatchObject([{ name: 'after', code: 201 }]);
  });
});

describe.concurrent('Temporal', () => {
  test('histories show payloads as text', async ({ expect }) => {
    const run = await startRun('readable', 'planted-marker');

    await expect.poll(sandbox.histories).toContain('planted-marker');
    expect(await sandbox.temporal('workflow', 'list')).toContain('readable');

    await run.terminate();
    await sandbox.idle('readable');
    expect(await sandbox.openRuns()).not.toContain('readable');
  });

  test('a run counts as open from the moment it starts, listed or not', async ({ expect }) => {
    const ids = Array.from({ length: 30 }, (_, index) => `fresh-${index}`);
    const runs = await Promise.all(ids.map((id) => startRun(id)));
    expect(await sandbox.openRuns()).toEqual(expect.arrayContaining(ids));

    await Promise.all(runs.map((run) => run.terminate()));
    expect((await sandbox.openRuns()).filter((id) => ids.includes(id))).toEqual([]);
    await Promise.all([sandbox.idle(/^fresh-/), sandbox.idle('never-started')]);
  });
});

describe.concurrent('the fault proxy', () => {
  test('a refused write does not happen', async ({ expect }) => {
    const { proxy, client } = await throughProxy();
    const object = configMap();
    proxy.fail(/^POST .*configmaps/, { status: 429, times: 1 });

    await expect(client.create(object)).rejects.toMatchObject({ status: 429 });
    expect(await sandbox.cluster.get(object)).toBeUndefined();
    await expect(client.create(object)).resolves.toMatchObject(object);
  });

  test('a write whose reply is lost has happened', async ({ expect }) => {
    const { proxy, client } = await throughProxy();
    const object = configMap();
    proxy.loseReply(/^POST/);

    await expect(client.create(object)).rejects.toThrow('ECONNRESET');
    expect(await sandbox.cluster.get(object)).toMatchObject(object);
  });

  test('a held write lands on release, though its client has gone', async ({ expect }) => {
    const { proxy, client } = await throughProxy();
    const object = configMap();
    const held = proxy.hold(/^POST/);
    const creation = client.create(object);
    await held.arrived;
    proxy.cut();
    await expect(creation).rejects.toThrow('ECONNRESET');
    expect(await sandbox.cluster.get(object)).toBeUndefined();

    held.release();

    await expect.poll(() => sandbox.cluster.get(object)).toMatchObject(object);
  });

  test('a silenced watch stays open and misses what a new one sees', async ({ expect }) => {
    const { proxy } = await throughProxy();
    const { ca, token } = sandbox.credentials;
    async function watch() {
      const options = { ca, agent: false, headers: { authorization: `Bearer ${token}` } };
      const [response] = await once(https.get(`${proxy.url}/api/v1/namespaces?watch=true`, options), 'response');
      const seen = { text: '', open: true };
      response.on('data', (chunk) => (seen.text += chunk)).on('error', () => (seen.open = false));
      return seen;
    }
    const silenced = await watch();
    await expect.poll(() => silenced.text).toContain('kube-system');

    proxy.silence();
    const name = await sandbox.createNamespace();
    const fresh = await watch();

    await expect.poll(() => fresh.text).toContain(name);
    expect(silenced).toEqual({ open: true, text: expect.not.stringContaining(name) });
  });
});

describe('restarts', () => {
  test('the API server keeps its objects', async ({ expect }) => {
    const object = await sandbox.cluster.create(configMap());

    await sandbox.apiServer.restart();

    expect(await sandbox.cluster.get(object)).toEqual(object);
  });

  test('Temporal keeps its runs until it is wiped', async ({ expect }) => {
    const run = await startRun('kept');
    const status = () =>
      run.describe().then(
        ({ status }) => status.name,
        ({ name }) => name,
      );

    await sandbox.temporalServer.restart();
    await expect.poll(status).toBe('RUNNING');

    await sandbox.wipeTemporal();
    await expect.poll(status).toBe('WorkflowNotFoundError');
  });
});
