import { startApisixStandIn } from '../../sandbox/apisix/stand-in.js';
import { AzureStandIn } from '../../sandbox/azure/stand-in.js';
import { startEvenkeel } from '../../sandbox/evenkeel.js';
import { startOperatorStandIn } from '../../sandbox/external-secrets/operator-stand-in.js';
import { renderKubeconfig } from '../../sandbox/kubeconfig.js';
import { ApiProxy, type ProxiedRequest, type Verdict } from '../support/api-proxy.js';
import { identityId } from '../support/azure.js';
import { Editor } from './editor.js';
import { ADMIN_KEY, manifestsOf, PRINCIPAL } from './manifests.js';
import { Past } from './model/past.js';
import type { Rig } from './rig.js';
import { type Script, TOPOLOGIES } from './script.js';
import { Traffic } from './traffic.js';
import { clientIdOf, passwordOf, ROLLING, type World } from './world.js';

/** Sees each of the product's requests to the API server, which waits for it. The first verdict holds. */
export type Tap = (request: ProxiedRequest) => Verdict | Promise<Verdict>;

export type Scene = Awaited<ReturnType<typeof setScene>>;

/** All that one seed has to itself: the product's processes, and everything between them and the rig. */
export async function setScene({ stack, temporal }: Rig, script: Script) {
  const [proxy, azure, admin, standalone] = await Promise.all([
    ApiProxy.start(stack),
    AzureStandIn.start(stack.authority),
    ...(['apisix', 'apisix-standalone'] as const).map((mode) =>
      startApisixStandIn({ mode, stream: true, endpoints: 2, adminKey: ADMIN_KEY, logLimit: 200 }),
    ),
  ]);
  for (const name of ['red', 'blue']) azure.setIdentity(identityId(name), clientIdOf(name));

  const taps = new Set<Tap>();
  /** Which replica holds a Lease under each identity. The first to write an identity is its owner. */
  const leaseHolders = new Map<string, number>();
  const hook = proxy.intercept(/./, async (request) => {
    // Each replica's token is its number, which only the proxy accepts.
    const replica = Number(request.headers.authorization.split(' ')[1]);
    request.headers.authorization = `Bearer ${stack.credentials.token}`;
    const [, identity] = /"holderIdentity":"([^"]+)"/.exec(request.body) ?? [];
    if (identity && !leaseHolders.has(identity)) leaseHolders.set(identity, replica);
    // The proxy would otherwise keep every request of a soak.
    hook.caught.length = proxy.requests.length = 0;
    for (const tap of [...taps]) {
      const verdict = await tap(request);
      if (verdict) return verdict;
    }
  });

  const violations = new Set<string>();
  const editor = new Editor(stack.cluster, (text) => violations.add(text));
  const past = new Past(script.first);
  const gateways = { admin, standalone };
  const mayRestart = script.strikes.some(({ fault }) => fault.restartsProduct);
  const traffic = new Traffic(gateways, past, violations, mayRestart);
  let extraRotations = 0;
  let replacedPods = 0;
  let scripted = script.first;
  async function publish(next: World) {
    scripted = next;
    const endpoints = { ...next.endpoints, [ROLLING]: [1 + (replacedPods % 250)] };
    const world = { ...next, password: next.password + extraRotations, endpoints };
    past.add(world);
    azure.directory.register({ ...PRINCIPAL, password: passwordOf(world) });
    const manifests = manifestsOf(world, { admin: admin.urls, standalone: standalone.urls });
    await traffic.publishing(world, () => editor.publish(manifests));
  }
  await publish(script.first);

  const stopOperator = startOperatorStandIn(stack.cluster);
  const azureEnv = azure.env(stack.workspace.write('azure-ca.pem', azure.ca));
  const replicas = await Promise.all(
    TOPOLOGIES[script.topology].map(async (role, index) => {
      const kubeconfig = renderKubeconfig({ ...stack.credentials, server: proxy.url, token: String(index) });
      const env = { ...azureEnv, KUBECONFIG: stack.workspace.write(`replica-${index}.kubeconfig`, kubeconfig) };
      const args = ['--role', role, '--resync-period', script.resyncPeriod, '--log-level', 'debug'];
      return Object.assign(await startEvenkeel(stack, { args, env, ready: false }), { role });
    }),
  );

  return {
    stack,
    cluster: stack.cluster,
    temporal,
    proxy,
    taps,
    azure,
    gateways,
    traffic,
    replicas,
    replicaHolding: (identity?: string) => replicas[leaseHolders.get(identity)],
    editor,
    past,
    publish,
    /** Beside those of the script. */
    rotatePassword() {
      extraRotations++;
      return publish(scripted);
    },
    replacePod() {
      replacedPods++;
      return publish(scripted);
    },
    /** Each is something that must not happen at any moment. */
    violations,
    async close() {
      traffic.stop();
      await Promise.all([stopOperator(), ...replicas.map((replica) => replica.kill())]);
      await Promise.all([proxy, azure, admin, standalone].map((server) => server.close()));
    },
  };
}
