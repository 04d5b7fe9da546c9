import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

import { afterAll, beforeAll, expect, test } from 'vitest';

import type { Evenkeel } from '../../../sandbox/evenkeel.js';
import { packagePath } from '../../../sandbox/paths.js';
import { parentNamed, startFanOut } from '../../support/one-parent.js';
import { useSandbox } from '../../support/sandbox.js';

const sandbox = useSandbox({ crds: ['external-secrets'] });

/** A stand-in for an OpenTelemetry collector. */
const exported: string[] = [];
const collector = createServer((request, response) => {
  text(request).then(
    (body) => exported.push(body) && response.end('{}'),
    () => response.destroy(),
  );
});

let replicas: Evenkeel[];
const metrics = async () => (await Promise.all(replicas.map((replica) => replica.metrics()))).join('');

beforeAll(async () => {
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_BSP_SCHEDULE_DELAY: '200',
  };
  replicas = await Promise.all([1, 2, 3].map(() => sandbox.startEvenkeel({ env })));
});
afterAll(() => void collector.close());

test("a run's trace has the run's ID, its passes and its steps, and none of the object's values", async () => {
  const { name, child } = await startFanOut(sandbox, {}, 'value-canary');
  await expect.poll(child).toBeDefined();
  const { runId } = await sandbox.client.workflow.getHandle(`clusterexternalsecret/${name}`).describe();

  const spanNames = () =>
    exported
      .flatMap((body) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans)
      .filter(({ traceId }) => traceId === runId.replaceAll('-', ''))
      .map((span) => span.name);
  await expect.poll(spanNames).toContain('reconcile ClusterExternalSecret');
  await expect.poll(() => spanNames().filter((span) => !span.startsWith('reconcile '))).not.toEqual([]);
  expect(exported.join()).not.toContain('value-canary');
});

test('held deletions show as not converged on every replica, until they are undone', async () => {
  const { name, namespace, child } = await startFanOut(sandbox, { 'evenkeel.dev/max-deletions': '0' });
  const select = (value: string) =>
    sandbox.cluster.patch(`Namespace/${namespace}`, { metadata: { labels: { [name]: value } } });
  await expect.poll(child).toBeDefined();

  await select('no');
  for (const replica of replicas)
    await expect.poll(replica.metrics).toMatch(/^evenkeel_unconverged_objects\{.*reason="DeletionsHeld"\} 1$/m);
  await select('yes');
  await expect.poll(metrics).not.toMatch(/^evenkeel_unconverged.*DeletionsHeld/m);
});

test('every metric that the alerts, the dashboard and their page name is exported', async () => {
  const files = ['deploy/chart/files/alerts.yaml', 'deploy/chart/files/dashboard.json', 'docs/monitoring.md'];
  const named = files.flatMap(
    (file) => readFileSync(packagePath(file), 'utf8').match(/\b(evenkeel|temporal|process)_\w+/g) ?? [],
  );
  const shadow = await sandbox.startEvenkeel({ args: ['--shadow'] });
  // The SDK's metrics appear with their first value. A workflow type that no worker has fails its task.
  const broken = await sandbox.client.workflow.start('missing', { workflowId: 'missing', taskQueue: 'evenkeel' });

  const missing = async () => {
    const all = (await metrics()) + (await shadow.metrics());
    return [...new Set(named)].filter((name) => !new RegExp(`^(# TYPE )?${name}[ {]`, 'm').test(all));
  };
  await expect.poll(missing).toEqual([]);
  await Promise.all([broken.terminate(), shadow.kill()]);
});

test('three replicas share the work, and a rolling restart under load loses no change', async () => {
  const namespace = await sandbox.createNamespace();

  const children = async () =>
    (await sandbox.cluster.list('ExternalSecret', { namespace })).map(({ metadata }) => metadata.name);

  // Makes parents as fast as they converge, with a few always under way.
  const made: string[] = [];
  let isLoading = true;
  const load = (async () => {
    while (isLoading) {
      const name = sandbox.uniqueName('busy');
      const parent = parentNamed(name);
      parent.spec.namespaceSelectors = [{ matchLabels: { 'kubernetes.io/metadata.name': namespace } }];
      await sandbox.cluster.create(parent);
      made.push(name);
      await expect.poll(async () => made.length - (await children()).length).toBeLessThan(4);
    }
  })();

  for (const replica of replicas) await expect.poll(replica.metrics).toMatch(/^evenkeel_writes_total/m);
  for (const replica of replicas) {
    expect(await replica.stop()).toMatchObject({ code: 0 });
    await replica.start();
  }
  isLoading = false;
  await load;

  await expect.poll(children).toEqual(made.toSorted());
  await sandbox.idle();
  expect(await sandbox.runs('ExecutionStatus = "Failed"')).toEqual([]);
});
