import { readFileSync } from 'node:fs';

import { beforeAll, expect, test } from 'vitest';

import { readManifests } from '../../../sandbox/manifests.js';
import { packagePath } from '../../../sandbox/paths.js';
import { ingress } from '../../support/ingress-manifests.js';
import { useSandbox } from '../../support/sandbox.js';

// The cluster has none of APISIX's CRDs, as before a migration.
const sandbox = useSandbox();
const EXAMPLE = packagePath('examples', 'ingress-nginx');

async function migrate(args: string[], env = {}, input?: string) {
  const options = { env: { TEMPORAL_ADDRESS: '127.0.0.1:1', ...env }, input };
  const { code, stdout, stderr } = await sandbox.evenkeel(['migrate', '-o', 'json', ...args], options);
  return { code, stderr, ...JSON.parse(stdout || '{}') };
}

beforeAll(async () => {
  for (const manifest of readManifests(EXAMPLE)) await sandbox.cluster.apply(manifest);
  const prefix = 'nginx.ingress.kubernetes.io/';
  const annotations = { [`${prefix}auth-type`]: 'basic', [`${prefix}auth-secret`]: 'users' };
  const metadata = { namespace: 'default', annotations };
  await sandbox.cluster.apply(ingress('guarded', { className: 'nginx', paths: [{ host: 'a.example.com' }], metadata }));
  await sandbox.cluster.apply({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: 'default', name: 'edge-controller', labels: { 'app.kubernetes.io/name': 'ingress-nginx' } },
    data: { 'worker-processes': '2' },
  });
});

test('it finds the ConfigMap by its labels, blocks on a Secret that the cluster lacks, and writes nothing', async () => {
  const mark = sandbox.mark();
  expect(await migrate([])).toMatchObject({
    code: 3,
    summary: { same: 2, differs: 1, blocked: 1 },
    configMap: { name: 'edge-controller' },
    notChecked: [expect.stringContaining('--default-ssl-certificate')],
  });
  expect(await mark.writes()).toEqual([]);
});

test('the right to list Ingresses is enough, and the report says what it could not read', async () => {
  const rules = [{ apiGroups: ['networking.k8s.io'], resources: ['ingresses'], verbs: ['list'] }];
  const env = { KUBECONFIG: await sandbox.serviceAccountKubeconfig({ rules }) };
  const { code, summary, notChecked } = await migrate(['-n', 'default'], env);
  expect([code, summary]).toEqual([0, { same: 1, differs: 0, blocked: 0 }]);
  expect(notChecked.join('\n')).toMatch(/^No ConfigMap[^]*1 Secret that you may not read \(default\/users\)/);
});

test('manifests need no cluster, and an empty pipe is an error', async () => {
  const env = { KUBECONFIG: 'missing', EVENKEEL_OFFLINE: 'false' };
  const piped = await migrate(['-f', '-'], env, readFileSync(`${EXAMPLE}/blog.yaml`, 'utf8'));
  expect(piped).toMatchObject({ code: 1, summary: { same: 2, differs: 1, blocked: 0 } });
  expect(await migrate(['-f', '-'], env, '')).toMatchObject({ code: 2, stderr: expect.stringContaining('no objects') });
});
