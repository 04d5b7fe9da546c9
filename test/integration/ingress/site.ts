import type { TestContext } from 'vitest';

import type { Manifest } from '../../../sandbox/admin-client.js';
import type { StandInOptions } from '../../../sandbox/apisix/stand-in.js';
import { waitFor } from '../../../sandbox/wait.js';
import { ingress as controller } from '../../../controllers/ingress/controller.js';
import { startGateway } from '../../support/gateway.js';
import { gatewayProxy, ingress, ingressClass, type IngressOptions } from '../../support/ingress-manifests.js';
import type { Sandbox } from '../../support/sandbox.js';

export const MODES = ['apisix', 'apisix-standalone'] as const;
export const ADDRESS = '203.0.113.10';

/** Runs the ingress controller with no more rights than it asks for. */
export async function startController(sandbox: Sandbox, args: string[] = [], { ready = true } = {}) {
  const rules = controller.rights.map(({ group, ...rule }) => ({ apiGroups: [group], ...rule }));
  const env = { KUBECONFIG: await sandbox.serviceAccountKubeconfig({ rules }) };
  return sandbox.startEvenkeel({ args: ['--controllers', 'ingress', ...args], env, ready });
}

/** A namespace with a GatewayProxy `main` and a class of its own, which leads to the given admin addresses. */
export async function createSite(
  sandbox: Sandbox,
  test: TestContext,
  controlPlane: Record<string, unknown>,
  spec: object = {},
) {
  const { cluster } = sandbox;
  const namespace = await sandbox.createNamespace();
  const proxy = `GatewayProxy/${namespace}/main`;
  const apply = async (...manifests: (Manifest | Manifest[])[]) => {
    for (const manifest of manifests.flat()) {
      const place = manifest.kind === 'IngressClass' ? {} : { namespace };
      await cluster.apply({ ...manifest, metadata: { ...place, ...manifest.metadata } });
    }
  };
  await apply(
    gatewayProxy('main', controlPlane, { statusAddress: [ADDRESS], ...spec }),
    ingressClass(namespace, { namespace, name: 'main' }),
  );
  // A later test's gateway may get the same port. While the class stays, an endpoint loop would go on probing it.
  test.onTestFinished(async () => {
    await cluster.delete(proxy);
    await cluster.request('DELETE', `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`);
    await cluster.delete(`IngressClass/${namespace}`);
  });

  const get = (kind: string, name: string) => cluster.get(`${kind}/${namespace}/${name}`);
  return {
    namespace,
    proxy,
    apply,
    get,
    delete: (kind: string, name: string) => cluster.delete(`${kind}/${namespace}/${name}`),
    annotate: (kind: string, name: string, annotations: Record<string, string | null>) =>
      cluster.patch(`${kind}/${namespace}/${name}`, { metadata: { annotations } }),
    ingress: (name: string, options?: IngressOptions) => ingress(name, { className: namespace, ...options }),
    addresses: async (name: string) => (await get('Ingress', name))?.status?.loadBalancer?.ingress,
    warnings: async (name: string) =>
      (await cluster.list('Event', { namespace }))
        .filter((event) => event.type === 'Warning' && event.involvedObject.name === name)
        .map((event) => `${event.reason}: ${event.message}`)
        .join('\n'),
    /** The latest run's status, as `State Reason`. */
    async run(kind: string, name: string) {
      const handle = sandbox.client.workflow.getHandle(`${kind.toLowerCase()}/${namespace}/${name}`);
      const status = (await handle.describe().catch(() => undefined))?.memo?.status;
      return status && `${status.state} ${status.reason}`;
    },
    async idle() {
      await sandbox.idle(`gatewayproxy/${namespace}/main`);
      await sandbox.idle(new RegExp(`/${namespace}/`));
    },
    /** Has the gateway's run compare everything, and waits for the outcome. */
    async resync() {
      const run = {
        taskQueue: 'evenkeel',
        workflowId: sandbox.uniqueName('resync'),
        args: [{ namespace, name: 'main' }],
      };
      return waitFor('a full pass', () => sandbox.client.workflow.execute('reconcileGatewayProxy', run));
    },
  };
}

/** The same, with a stand-in gateway. */
export async function siteWithGateway(
  sandbox: Sandbox,
  test: TestContext,
  options: StandInOptions = {},
  spec: object = {},
) {
  const gateway = await startGateway(options, test);
  const controlPlane = { mode: gateway.mode, endpoints: gateway.urls, adminKey: gateway.adminKey };
  const site = await createSite(sandbox, test, controlPlane, spec);
  /** The addresses that a request would be sent to, or the status that it would get. */
  const reach = (path: string, { host = 'shop.example.com', endpoint = 0 } = {}) => {
    const { status, nodes } = gateway.endpoints[endpoint].route({ host, path });
    return status === 200 ? nodes.map((node) => node.host).join() : status;
  };
  return { ...site, gateway, reach };
}
