import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

import { EVENKEEL } from '../../cli/evenkeel.js';
import { output, run } from '../../sandbox/child.js';
import { renderKubeconfig } from '../../sandbox/kubeconfig.js';
import { packagePath } from '../../sandbox/paths.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';
import { DEMO_CRDS, startDemos } from '../support/demos.js';
import { startFanOut } from '../support/one-parent.js';
import { useSandbox } from '../support/sandbox.js';

const NAMESPACE = 'evenkeel';
const CHART = packagePath('deploy/chart');
const ALL_ON = Object.fromEntries(EVENKEEL.controllers.map(({ name }) => [name, { enabled: true }]));

const sandbox = useSandbox({ crds: DEMO_CRDS });
let demos: Awaited<ReturnType<typeof startDemos>>;

beforeAll(async () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await sandbox.cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE, labels } });
  demos = await startDemos(sandbox);
});
afterAll(() => demos?.stop());

async function helm(command: string, values: object) {
  const { helm: file } = await ensurePrograms(['helm']);
  const args = [...command.split(' '), CHART, `--namespace=${NAMESPACE}`, '--values=-'];
  return output({ file, args, env: { ...sandbox.workspace.env, ...sandbox.env } }, { input: dump(values) });
}

const install = (values: object) =>
  helm('upgrade --install evenkeel', { temporal: { address: sandbox.temporalAddress }, ...values });

const podOf = async (name: string) => (await sandbox.cluster.get(`Deployment/${NAMESPACE}/${name}`))?.spec.template;

async function may(account: string, request: string) {
  const user = `--as=system:serviceaccount:${NAMESPACE}:${account}`;
  const args = ['auth', 'can-i', '--all-namespaces', user, ...request.split(' ')];
  const { stdout } = await run({
    file: sandbox.programs.kubectl,
    args,
    env: { ...sandbox.workspace.env, ...sandbox.env },
  });
  return stdout.trim();
}

/** What `doctor` makes of the release's rights, for each controller. */
async function rightsFindings(...flags: string[]) {
  const args = ['doctor', '-o=json', `--service-account=${NAMESPACE}/evenkeel`, ...flags];
  const { checks } = JSON.parse((await sandbox.evenkeel(args, { env: demos.env })).stdout);
  return checks.filter(({ name }) => name === 'RBAC').map(({ result }) => result);
}

/** Gives an account a new token in the same file, as the kubelet does. Deleting the returned Secret revokes it. */
async function issueToken(account: string) {
  const metadata = { namespace: NAMESPACE, name: sandbox.uniqueName('token') };
  const anchor = await sandbox.cluster.create({ apiVersion: 'v1', kind: 'Secret', metadata });
  const bound = ['--bound-object-kind=Secret', `--bound-object-name=${metadata.name}`];
  const token = (await sandbox.kubectl('create', 'token', account, '-n', NAMESPACE, ...bound)).trim();
  return { anchor, token, tokenFile: sandbox.workspace.write(`${account}.token`, token) };
}

/** Runs a Deployment's arguments and environment as its ServiceAccount. Only its two ports move, to loopback. */
async function startPod(name: string) {
  const { serviceAccountName, containers } = (await podOf(name)).spec;
  const issued = await issueToken(serviceAccountName);
  const kubeconfig = load(renderKubeconfig(sandbox.credentials));
  kubeconfig.users[0].user = { tokenFile: issued.tokenFile };
  const evenkeel = await sandbox.startEvenkeel({
    args: containers[0].args.slice(1).filter((arg) => !arg.includes('-bind-address=')),
    env: {
      TEMPORAL_ADDRESS: undefined,
      TEMPORAL_NAMESPACE: undefined,
      KUBECONFIG: sandbox.workspace.write(`${name}.kubeconfig`, dump(kubeconfig)),
      ...demos.env,
      ...Object.fromEntries((containers[0].env ?? []).map(({ name, value }) => [name, value])),
    },
  });
  return Object.assign(evenkeel, issued);
}

describe('installed', () => {
  test('a controller brings only its own rights', async () => {
    await install({ controllers: { 'external-secrets': { enabled: true } } });

    expect(await may('evenkeel', 'delete externalsecrets')).toBe('yes');
    for (const request of ['get secrets', 'list ingresses', 'list azuremachinepools'])
      expect(await may('evenkeel', request)).toBe('no');
  });

  test('Leases are granted only in its own namespace, which doctor accepts', async () => {
    await install({ controllers: ALL_ON });

    expect(await may('evenkeel', 'update leases')).toBe('no');
    expect(await rightsFindings()).toEqual(EVENKEEL.controllers.map(() => 'ok'));
  });

  test('with watchNamespaces it has all its rights there, and none in another namespace', async () => {
    const watchNamespaces = await Promise.all([sandbox.createNamespace(), sandbox.createNamespace()]);
    await install({ controllers: ALL_ON, watchNamespaces });

    const flag = (await podOf('evenkeel')).spec.containers[0].args.find((arg) => arg.startsWith('--watch-namespaces='));
    expect(await rightsFindings(flag)).toEqual(EVENKEEL.controllers.map(() => 'ok'));
    expect(await rightsFindings(`${flag},kube-public`)).toEqual(EVENKEEL.controllers.map(() => 'failed'));
    for (const request of ['get secrets', 'list ingresses', 'delete externalsecrets', 'patch namespace/kube-system'])
      expect(await may('evenkeel', request)).toBe('no');
  });

  test('shadow mode runs with no Temporal, and no right to write', async () => {
    await install({ controllers: ALL_ON, shadow: true, temporal: {} });
    for (const request of ['create events', 'update secrets', 'delete externalsecrets'])
      expect(await may('evenkeel', request)).toBe('no');

    const shadow = await startPod('evenkeel');
    for (const { name } of EVENKEEL.controllers)
      await expect.poll(shadow.metrics).toContain(`evenkeel_shadow_objects{controller="${name}"}`);
    await shadow.kill();
  });

  test('a read-only watcher and a worker converge every example, and outlive their tokens', async () => {
    const settings = { 'resync-period': '1h', 'max-deletions': 1_000_000, 'enable-extended-metric-labels': true };
    await install({ controllers: ALL_ON, watcher: { separate: true }, settings });
    expect(await may('evenkeel-watcher', 'create events')).toBe('no');

    const mark = sandbox.mark();
    const pods = await Promise.all(['evenkeel', 'evenkeel-watcher'].map(startPod));
    await Promise.all(['evenkeel', 'evenkeel-watcher'].map(issueToken));
    await demos.converge();
    expect(mark.requests().filter(({ code }) => code === 403)).toEqual([]);

    for (const { anchor, token } of pods) {
      await sandbox.cluster.delete(anchor);
      const stale = () => sandbox.kubectl('get', '--raw=/api', `--token=${token}`).catch((error) => error.message);
      await expect.poll(stale).toMatch(/logged in|Unauthorized/);
    }
    await expect.poll((await startFanOut(sandbox)).child).toBeDefined();
    for (const pod of pods) {
      await expect.poll(async () => (await pod.readyz()).status).toBe(200);
      expect(await pod.stop()).toMatchObject({ code: 0 });
    }
  });

  test('a pod with every option meets the restricted Pod Security Standard', async () => {
    const tls = { enabled: true, serverName: 'temporal', caSecret: 'ca', clientSecret: 'client' };
    await install({
      controllers: { ...ALL_ON, ingress: { enabled: true, config: { log_level: 'info' } } },
      temporal: { address: 'temporal:7233', tls, apiKeySecret: 'key' },
      azureWorkloadIdentity: { enabled: true, clientId: 'client', tenantId: 'tenant', audience: 'api://Sovereign' },
      monitoring: { dashboard: { enabled: true } },
      otlpEndpoint: 'http://collector:4318',
      networkPolicy: { enabled: true, metricsFrom: [{ podSelector: {} }], egress: [{ ports: [{ port: 443 }] }] },
      commonLabels: { team: 'platform' },
      tolerations: [{ operator: 'Exists' }],
    });
    const { spec } = await podOf('evenkeel');
    await sandbox.cluster.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { namespace: NAMESPACE, name: 'pod' },
      spec,
    });

    const { args, env, volumeMounts } = spec.containers[0];
    const folders = JSON.stringify([args, env]).match(/\/etc\/evenkeel\/[\w-]+/g);
    expect(new Set(folders)).toEqual(new Set(volumeMounts.map(({ mountPath }) => mountPath)));
    expect(JSON.stringify(spec.volumes)).toContain('"audience":"api://Sovereign"');
    const dashboard = await sandbox.cluster.get(`ConfigMap/${NAMESPACE}/evenkeel-dashboard`);
    expect(JSON.parse(dashboard?.data['evenkeel.json']).uid).toBe('evenkeel');
  });
});
