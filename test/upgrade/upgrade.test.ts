import pMap from 'p-map';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

import type { RunStatus } from '../../engine/rules/run.js';
import { MODES } from '../../sandbox/apisix/stand-in.js';
import type { AuditMark } from '../../sandbox/audit.js';
import { azureJsonDemo } from '../../sandbox/demos/azure-json.js';
import type { RunningDemo } from '../../sandbox/demos/demo.js';
import { type Evenkeel, MAIN } from '../../sandbox/evenkeel.js';
import { reportSync } from '../../sandbox/external-secrets/operator-stand-in.js';
import { packagePath } from '../../sandbox/paths.js';
import { waitFor } from '../../sandbox/wait.js';
import { DEMO_CRDS } from '../support/demos.js';
import { childSpec, fanOutFixture } from '../support/fan-out.js';
import { openGateway } from '../support/gateway.js';
import { useSandbox } from '../support/sandbox.js';
import { releasePath } from './release.js';
import { type Shop, shopOn } from './shop.js';
import { chartOf, fieldsOf, flagsOf, metricsOf, missingFrom } from './surface.js';

// The release leaves a cluster in every state, and today's build takes over. The tests then run in their order.

const RELEASE = releasePath('dist', 'cli', 'main.js');
/** The namespace of a child whose deletion is approved while neither build runs. */
const APPROVED = 'approved';
const POOL = 'AzureMachinePool/fleet/workers';

// The changelog names all that an upgrade writes to these gateways: Evenkeel's record, a regex path's route, and a
// label on each upstream that is kept for a blocked Ingress or held by the guard.
const REWRITTEN = /^plugin_configs\/|^routes\/.*_regex_/;
const RELABELLED = /^upstreams\/.*_(blocked|deleted)_/;

/** The runs that the release leaves open, with their states. */
const LEFT_OPEN = {
  'clusterexternalsecret/blocked': 'Blocked ForeignExternalSecret',
  'clusterexternalsecret/paused': 'Paused Paused',
  'clusterexternalsecret/held': 'Blocked DeletionsHeld',
  'clusterexternalsecret/rolling': 'Waiting RollingOut',
  'azuremachinepool/fleet/workers': 'Paused Paused',
  'gatewayproxy/apisix/main': 'Blocked DeletionsHeld',
  ...Object.fromEntries(MODES.map((mode) => [`ingress/${mode}/blocked`, 'Blocked InvalidAnnotation'])),
  ...Object.fromEntries(MODES.map((mode) => [`ingress/${mode}/paused`, 'Paused Paused'])),
};

/** Between them they print every shape of JSON, and none changes what is wanted. */
const COMMANDS = [
  'status',
  'describe ces/held',
  'describe ingress/apisix/blocked',
  'history ces/converged',
  'doctor',
  'plan --all',
  'reconcile ces/converged',
  'pause ces/paused --reason upgrade --for 24h',
  'resume ces/converged',
  'approve ces/held --dry-run',
  'approve gatewayproxy/apisix/main --dry-run',
  'release --dry-run',
];

const sandbox = useSandbox({ crds: DEMO_CRDS });
let parents: Record<string, ReturnType<typeof fanOutFixture>>;
let teams: string[];
let shops: Shop[];
let azure: RunningDemo;
let today: Evenkeel;
/** How the release left things. */
let left: Awaited<ReturnType<typeof takeStock>>;
let sinceUpgrade: AuditMark;
const gatewayWrites: string[] = [];

const handleOf = (object: string, runId?: string) => sandbox.client.workflow.getHandle(object.toLowerCase(), runId);
const reportSyncs = async ({ allChildren }) => pMap(await allChildren(), (child) => reportSync(sandbox.cluster, child));
const updated = async ({ allChildren }) =>
  (await allChildren()).filter(({ spec }) => spec.data[0].remoteRef.key === 'second').length;
const until = (what: string, check: () => Promise<unknown>) => waitFor(what, check, { timeoutMs: 60_000 });

async function json(main: string, command: string) {
  const { stdout, stderr } = await sandbox.evenkeel([...command.split(' '), '-o', 'json'], { main, env: azure.env });
  if (!stdout) throw new Error(`evenkeel ${command}: ${stderr}`);
  return JSON.parse(stdout);
}

async function answersOf(main: string) {
  const answer = async (command: string) => [command, await json(main, command)];
  return Object.fromEntries(await pMap(COMMANDS, answer, { concurrency: 3 }));
}

async function statesOfOpenRuns() {
  const ids = (await sandbox.openRuns()).filter((id) => !id.startsWith('sweep/'));
  const statuses = await Promise.all(ids.map((id) => handleOf(id).query<RunStatus>('status')));
  return Object.fromEntries(statuses.map(({ state, reason }, index) => [ids[index], `${state} ${reason}`]));
}

/** Everything that the controllers write in Kubernetes for others to read. */
async function clusterContents() {
  const kinds = ['ExternalSecret', 'Secret', 'Namespace', 'Ingress', 'HTTPRoutePolicy', 'BackendTrafficPolicy'];
  const objects = (await Promise.all(kinds.map((kind) => sandbox.cluster.list(kind)))).flat();
  const entries = objects.map((each) => [`${each.kind}/${each.metadata.namespace}/${each.metadata.name}`, each]);
  return Object.fromEntries(entries.filter(([, { metadata }]) => metadata.name !== APPROVED));
}

async function converge() {
  const { approved, ...others } = parents;
  teams = await parents.converged.namespaces(
    4,
    Object.assign({}, ...Object.values(others).map(({ labels }) => labels)),
  );
  await sandbox.cluster.create({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: APPROVED, labels: approved.labels },
  });
  await parents.blocked.createForeign(teams[0]);
  for (const parent of Object.values(parents)) await parent.create();
  for (const shop of shops) await shop.create();
  if (typeof azure.examples === 'function') await azure.examples();

  await until('the first convergence', async () => {
    await azure.check();
    for (const parent of Object.values(parents)) expect((await parent.status()).conditions).toBeDefined();
    for (const ingress of shops.flatMap(({ ingresses }) => ingresses)) {
      expect((await sandbox.cluster.get(ingress)).status.loadBalancer.ingress).toHaveLength(1);
    }
  });
}

async function leaveWorkUnfinished() {
  const { cluster } = sandbox;
  const annotate = (object: string, name: string, value: string) =>
    cluster.patch(object, { metadata: { annotations: { [`evenkeel.dev/${name}`]: value } } });
  const second = { externalSecretSpec: childSpec('second') };

  for (const object of [parents.paused.ref, POOL, ...MODES.map((mode) => `Ingress/${mode}/paused`)]) {
    await annotate(object, 'paused', 'upgrade');
  }
  await parents.paused.edit(second);
  await cluster.patch('AzureCluster/fleet/harbour', { spec: { location: 'japaneast' } });
  for (const { ref } of [parents.held, parents.approved]) await annotate(ref, 'max-deletions', '0');
  await parents.held.edit({ namespaceSelectors: null, namespaces: teams.slice(2) });
  await parents.approved.deselect(APPROVED);
  await reportSyncs(parents.rolling);
  await annotate(parents.rolling.ref, 'waves', '1,3,100%');
  await parents.rolling.edit(second);
  for (const shop of shops) {
    await shop.edit('blocked', { annotations: { 'auth-type': 'unheard-of' } });
    await shop.edit('paused', { paths: [{ path: '/moved' }] });
  }
  await annotate(shops[0].proxy, 'max-deletions', '0');
  await cluster.delete('Ingress/apisix/deleted');

  const open = { ...LEFT_OPEN, 'clusterexternalsecret/approved': 'Blocked DeletionsHeld' };
  await until('the release to come to rest', async () => expect(await statesOfOpenRuns()).toMatchObject(open));
}

async function takeStock(release: Evenkeel) {
  const answers = await answersOf(RELEASE);
  const metrics = await release.metrics();
  await release.stop();
  await json(RELEASE, 'approve ces/approved --yes');
  const runIds = await pMap(Object.keys(LEFT_OPEN), async (id) => [id, (await handleOf(id).describe()).runId]);
  return { answers, metrics, runIds, cluster: await clusterContents(), gateways: shops.map((shop) => shop.contents()) };
}

beforeAll(async () => {
  const names = ['converged', 'blocked', 'paused', 'held', 'approved', 'rolling'];
  parents = Object.fromEntries(names.map((name) => [name, fanOutFixture(sandbox, name)]));
  shops = await pMap(MODES, async (mode) => shopOn(sandbox, await openGateway({ mode })));
  azure = await azureJsonDemo.start(sandbox);
  const release = await sandbox.startEvenkeel({ main: RELEASE, env: azure.env });
  await converge();
  await leaveWorkUnfinished();
  left = await takeStock(release);

  sinceUpgrade = sandbox.mark();
  for (const { gateway } of shops) {
    gateway.onWrite(({ kind, id, value }) => gatewayWrites.push(`${kind}/${value?.name ?? id}`));
  }
});

afterAll(() => Promise.all([azure?.stop?.(), ...(shops ?? []).map(({ gateway }) => gateway.close())]));

describe('before the upgrade', () => {
  test('plan names the Ingresses whose objects it will rewrite, and no other', async () => {
    const { objects, complete } = await json(MAIN, 'plan --all');
    const due = objects.filter(({ kind, changes }) => kind === 'Ingress' && changes.some(({ heldBy }) => !heldBy));

    expect(complete).toBe(true);
    expect(due.map(({ namespace, name }) => `${namespace}/${name}`).sort()).toEqual(
      MODES.flatMap((mode) => [`${mode}/blocked`, `${mode}/regex`]).sort(),
    );
  });
});

describe('the upgrade itself', () => {
  beforeAll(async () => {
    today = await sandbox.startEvenkeel({ env: azure.env });
    // Every object gets a full pass, so whatever today's build would write has been written.
    const { results } = await json(MAIN, 'reconcile --all');
    expect(results.filter(({ state }) => state === 'Unknown')).toEqual([]);
  });

  test('carries on every open run, in the state that it had', async () => {
    await expect.poll(statesOfOpenRuns).toMatchObject(LEFT_OPEN);
    for (const [id, runId] of left.runIds) {
      expect.soft((await handleOf(id, runId).describe()).status.name, id).toMatch(/RUNNING|CONTINUED_AS_NEW/);
    }
  });

  test('rewrites no child, Secret, finalizer or status', async () => {
    expect(await clusterContents()).toEqual(left.cluster);
    const writes = sinceUpgrade.writes().filter(({ name }) => name !== APPROVED);
    expect(writes.filter(({ resource }) => /^(externalsecrets|secrets|namespaces)$/.test(resource))).toEqual([]);
  });

  test('rewrites on the gateways only what the changelog names', () => {
    const withoutLabels = ({ labels, update_time, modifiedIndex, ...body }) => body;
    const comparable = (contents: ReturnType<Shop['contents']>) =>
      Object.entries(contents)
        .filter(([key]) => !REWRITTEN.test(key))
        .map(([key, body]) => [key, RELABELLED.test(key) ? withoutLabels(body) : body]);

    expect(shops.map((shop) => comparable(shop.contents()))).toEqual(left.gateways.map(comparable));
    expect(gatewayWrites.filter((key) => !REWRITTEN.test(key) && !RELABELLED.test(key))).toEqual([]);
    for (const shop of shops) expect(shop.reach('regex', '/v2/items')).toBe('192.0.2.1');
  });

  test("keeps every field of every command's JSON, and the old runs in history", async () => {
    const answers = await answersOf(MAIN);
    // Whether these two have a value depends on the moment.
    const lasting = (answer: unknown) => fieldsOf(answer).filter((field) => !/\.(step|nextPass):/.test(field));
    for (const command of COMMANDS) {
      expect.soft(missingFrom(lasting(answers[command]), lasting(left.answers[command])), command).toEqual([]);
    }

    const closed = left.answers['history ces/converged'].runs.filter(({ execution }) => execution === 'Completed');
    expect(closed).not.toEqual([]);
    expect(answers['history ces/converged'].runs).toEqual(
      expect.arrayContaining(closed.map((run) => expect.objectContaining(run))),
    );
  });

  test('keeps every command, flag, variable, Helm value and alert', async () => {
    const flags = await flagsOf(RELEASE);
    expect(flags).toEqual(expect.arrayContaining(['run --resync-period', 'approve -y', 'approve EVENKEEL_YES']));
    expect(missingFrom(await flagsOf(MAIN), flags)).toEqual([]);
    expect(missingFrom(chartOf(packagePath), chartOf(releasePath))).toEqual([]);
  });
});

describe('after the upgrade', () => {
  test('an approval that the release gave is honoured', async () => {
    await expect.poll(parents.approved.served).toEqual([]);
  });

  test('what the guard held stays until it is approved', async () => {
    expect(await parents.held.served()).toEqual(teams);
    expect(shops[0].reach('deleted')).toBe('192.0.2.1');

    await Promise.all(['ces/held', 'gatewayproxy/apisix/main'].map((object) => json(MAIN, `approve ${object} --yes`)));

    await expect.poll(parents.held.served).toEqual(teams.slice(2));
    await expect.poll(() => shops[0].reach('deleted')).toBe(404);
  });

  test('the rollout goes on from its wave', async () => {
    expect(await updated(parents.rolling)).toBe(1);
    for (const total of [3, 4]) {
      await reportSyncs(parents.rolling);
      await expect.poll(() => updated(parents.rolling)).toBe(total);
    }
  });

  test('routes follow their endpoints, those of a blocked Ingress too, and those of a paused one do not', async () => {
    for (const shop of shops) {
      await shop.setEndpoint('192.0.2.9');
      for (const name of ['plain', 'blocked']) await expect.poll(() => shop.reach(name)).toBe('192.0.2.9');
      expect(shop.reach('paused')).toBe('192.0.2.1');
    }
  });

  test('the edits made during a pause arrive when it ends', async () => {
    for (const object of [parents.paused.ref, POOL, ...MODES.map((mode) => `Ingress/${mode}/paused`)]) {
      await sandbox.cluster.patch(object, { metadata: { annotations: { 'evenkeel.dev/paused': null } } });
    }

    await expect.poll(() => updated(parents.paused)).toBe(4);
    const file = async () => atob((await sandbox.cluster.get('Secret/fleet/workers-azure-json')).data['azure.json']);
    await expect.poll(file).toContain('japaneast');
    for (const shop of shops) {
      await expect.poll(() => [shop.reach('paused', '/moved'), shop.reach('paused')]).toEqual(['192.0.2.9', 404]);
    }
  });

  test('every metric is still there, with its labels', async () => {
    await expect.poll(async () => missingFrom(metricsOf(await today.metrics()), metricsOf(left.metrics))).toEqual([]);
  });

  test('what the release wrote is still known to be ours, and goes when it is no longer asked for', async () => {
    await sandbox.cluster.delete(parents.converged.ref);
    for (const shop of shops)
      await sandbox.cluster.patch(shop.proxy, { spec: { plugins: null, pluginMetadata: null } });

    await expect.poll(parents.converged.get).toBeUndefined();
    expect(await parents.converged.served()).toEqual([]);
    for (const team of teams)
      expect(await parents.converged.finalizersOn(team)).not.toContain(parents.converged.finalizer);
    for (const { gateway } of shops) {
      await expect.poll(() => [...gateway.list('global_rules'), ...gateway.list('plugin_metadata')]).toEqual([]);
    }
  });

  test('the blocked runs close once their causes are gone, and no run has failed', async () => {
    await sandbox.cluster.delete(`ExternalSecret/${teams[0]}/blocked`);
    for (const shop of shops) await shop.edit('blocked');

    await expect.poll(parents.blocked.served).toEqual(teams);
    await expect.poll(statesOfOpenRuns).toEqual({});
    expect(await sandbox.runs("ExecutionStatus IN ('Failed', 'TimedOut')")).toEqual([]);
    expect(today.logs().filter(({ level }) => level === 'error')).toEqual([]);
  });
});
