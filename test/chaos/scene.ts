import { startApisixStandIn } from '../../sandbox/apisix/stand-in.js';
import { AzureStandIn } from '../../sandbox/azure/stand-in.js';
import { startEvenkeel } from '../../sandbox/evenkeel.js';
import { ApiProxy, type ProxiedRequest, type Verdict } from '../support/api-proxy.js';
import { identityId } from '../support/azure.js';
import { Editor } from './editor.js';
import { ADMIN_KEY, manifestsOf, PRINCIPAL } from './manifests.js';
import { Past } from './model/past.js';
import type { Rig } from './rig.js';
import { type Script, TOPOLOGIES } from './script.js';
import { clientIdOf, passwordOf, type World } from './world.js';

/** Sees each of the product's requests to the API server, which waits for it. The first verdict holds. */
export type Tap = (request: ProxiedRequest) => Verdict | Promise<Verdict>;

export type Scene = Awaited<ReturnType<typeof setScene>>;

/** All that one seed has to itself: the product's processes, and everything between them and the rig. */
export async function setScene({ stack, temporal }: Rig, script: Script, main?: string) {
  const [proxy, azure, admin, standalone] = await Promise.all([
    ApiProxy.start(stack),
    AzureStandIn.start(stack.authority),
    ...(['apisix', 'apisix-standalone'] as const).map((mode) =>
      startApisixStandIn({ mode, endpoints: 2, adminKey: ADMIN_KEY, logLimit: 200 }),
    ),
  ]);
  for (const name of ['red', 'blue']) azure.setIdentity(identityId(name), clientIdOf(name));

  const taps = new Set<Tap>();
  const hook = proxy.intercept(/./, async (request) => {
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
  let extraRotations = 0;
  let scripted = script.first;
  async function publish(next: World) {
    scripted = next;
    const world = { ...next, password: next.password + extraRotations };
    past.add(world);
    azure.directory.register({ ...PRINCIPAL, password: passwordOf(world) });
    await editor.publish(manifestsOf(world, { admin: admin.urls, standalone: standalone.urls }));
  }
  await publish(script.first);

  const env = { KUBECONFIG: proxy.kubeconfig, ...azure.env(stack.workspace.write('azure-ca.pem', azure.ca)) };
  const replicas = await Promise.all(
    TOPOLOGIES[script.topology].map(async (role) => {
      const args = ['--role', role, '--resync-period', script.resyncPeriod, '--log-level', 'debug'];
      return Object.assign(await startEvenkeel(stack, { args, env, main, ready: false }), { role });
    }),
  );

  return {
    stack,
    cluster: stack.cluster,
    temporal,
    proxy,
    taps,
    azure,
    gateways: { admin, standalone },
    replicas,
    editor,
    past,
    publish,
    /** Beside those of the script. */
    rotatePassword() {
      extraRotations++;
      return publish(scripted);
    },
    /** Each is something that must not happen at any moment. */
    violations,
    async close() {
      await Promise.all(replicas.map((replica) => replica.kill()));
      await Promise.all([proxy, azure, admin, standalone].map((server) => server.close()));
    },
  };
}
