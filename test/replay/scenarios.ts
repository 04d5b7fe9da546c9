import type { Client } from '@temporalio/client';

import type { RunStatus } from '../../engine/rules/run.js';
import type { Stack } from '../../sandbox/stack.js';
import { waitFor } from '../../sandbox/wait.js';
import {
  apisixConsumer,
  apisixGlobalRule,
  apisixRoute,
  apisixTls,
  apisixUpstream,
  httpRule,
} from '../support/apisix-manifests.js';
import { ingressClass } from '../support/ingress-manifests.js';

const PARENT = 'ClusterExternalSecret/registry-credentials';
const POOL = 'AzureMachinePool/fleet/workers';
const INGRESS = 'Ingress/store/store';
const PROXY = 'GatewayProxy/apisix/main';

/** Takes the converged examples through each state of a run. `snapshot` records every run as it then stands. */
export async function playScenarios({ cluster }: Stack, client: Client, snapshot: () => Promise<void>) {
  const annotate = (object: string, name: string, value: string | null) =>
    cluster.patch(object, { metadata: { annotations: { [name]: value } } });
  const reach = (object: string, ...states: RunStatus['state'][]) =>
    waitFor(`${object} to be ${states.join(' or ')}`, async () => {
      const { state, message } = await client.workflow.getHandle(object.toLowerCase()).query<RunStatus>('status');
      if (!states.includes(state)) throw new Error(`it is ${state}: ${message}`);
    });
  /** Records the objects' runs while they are open, and then undoes the cause. */
  async function trouble(objects: string[], cause: (isOn: boolean) => Promise<unknown>) {
    await cause(true);
    for (const object of objects) await reach(object, 'Blocked', 'Paused', 'Retrying', 'Waiting');
    await snapshot();
    await cause(false);
    for (const object of objects) await reach(object, 'Converged');
  }

  // Started by hand, the pools' batch looks at every pool.
  const runPoolBatch = () =>
    client.workflow.execute('reconcileAzureMachinePoolBatch', {
      workflowId: 'azuremachinepoolbatch/all',
      taskQueue: 'evenkeel',
      args: [{ name: 'all' }],
    });

  await runPoolBatch();
  const parentBatch = await client.workflow.signalWithStart('reconcileClusterExternalSecretBatch', {
    workflowId: 'clusterexternalsecretbatch/all',
    taskQueue: 'evenkeel',
    args: [{ name: 'all' }],
    signal: 'wake',
    signalArgs: [{ scope: ['payments'] }],
  });
  await parentBatch.result();
  await trouble([PARENT, POOL, INGRESS], (isOn) =>
    Promise.all(
      [PARENT, POOL, INGRESS].map((object) => annotate(object, 'evenkeel.dev/paused', isOn ? 'a test' : null)),
    ),
  );

  // Bad input.
  await trouble([PARENT, POOL, INGRESS, PROXY], (isOn) =>
    Promise.all([
      annotate(PARENT, 'evenkeel.dev/waves', isOn ? 'many' : null),
      cluster.patch('AzureCluster/fleet/harbour', { spec: { identityRef: { name: isOn ? 'missing' : 'capz' } } }),
      annotate(INGRESS, 'k8s.apisix.apache.org/auth-type', isOn ? 'unknown' : null),
      annotate(PROXY, 'evenkeel.dev/max-deletions', isOn ? 'many' : null),
    ]),
  );

  // APISIX's own kinds, in a class that leads to no gateway.
  const stranded = [
    apisixRoute('stranded', { http: [httpRule('cart')] }),
    apisixUpstream('stranded'),
    apisixTls('stranded', { hosts: ['store.example.com'], secret: { name: 'absent', namespace: 'store' } }),
    apisixConsumer('stranded', { authParameter: { keyAuth: { secretRef: { name: 'absent' } } } }),
    apisixGlobalRule('stranded', { plugins: [{ name: 'cors', enable: true }] }),
  ];
  await cluster.apply(ingressClass('nowhere'));
  const strandedNames = stranded.map(({ kind }) => `${kind}/store/stranded`);
  await trouble(strandedNames, async (isOn) => {
    for (const { metadata, spec, ...manifest } of stranded) {
      const placed = { metadata: { ...metadata, namespace: 'store' }, spec: { ...spec, ingressClassName: 'nowhere' } };
      await (isOn ? cluster.apply({ ...manifest, ...placed }) : cluster.delete(`${manifest.kind}/store/stranded`));
    }
  });

  // A step that fails, held deletions, and a wave that never turns healthy.
  await trouble([POOL], async (isOn) => {
    await cluster.patch('Secret/fleet/capz-password', {
      stringData: { clientSecret: isOn ? 'wrong' : 'not-a-real-password' },
    });
    if (isOn) await runPoolBatch();
  });
  await annotate(PARENT, 'evenkeel.dev/max-deletions', '0');
  await trouble([PARENT], (isOn) =>
    cluster.patch('Namespace/payments', { metadata: { labels: { 'example.com/registry-access': String(!isOn) } } }),
  );
  await trouble([PARENT], (isOn) =>
    cluster.patch(PARENT, {
      metadata: { annotations: { 'evenkeel.dev/waves': isOn ? '1,100%' : null, 'evenkeel.dev/max-deletions': null } },
      spec: { externalSecretSpec: { refreshInterval: '7m' } },
    }),
  );

  // Runs started by hand: under another ID, and with bad input.
  const byHand = (workflowId: string, input: object) =>
    client.workflow.execute('reconcileClusterExternalSecret', { workflowId, taskQueue: 'evenkeel', args: [input] });
  await byHand('by-hand', { name: 'registry-credentials' });
  await byHand('bad-input', {}).catch(() => undefined);

  await cluster.patch('EndpointSlice/store/cart', { endpoints: [{ addresses: ['192.0.2.6'] }] });
  for (const object of [PARENT, POOL, INGRESS]) await cluster.delete(object);
  await waitFor(`${PARENT} to go`, async () => {
    if (await cluster.get(PARENT)) throw new Error('it is still there');
  });
}
