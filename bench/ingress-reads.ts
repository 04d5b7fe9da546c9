import { AuditMark } from '../sandbox/audit.js';
import { startEvenkeel } from '../sandbox/evenkeel.js';
import { renderKubeconfig } from '../sandbox/kubeconfig.js';
import { startStack } from '../sandbox/stack.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { IngressWork } from './ingress-work.js';
import { medianOf, nameAt, rest } from './measure.js';
import { Meter } from './meter.js';
import type { Options } from './options.js';
import { settle, untilBlocked } from './runs.js';
import { NO_RESYNC } from './sides.js';

// What a change makes Evenkeel read. These are counts, so one stack serves for every side, one after the other.

const CHANGES = 10;
/** Changes that are this far apart are never merged into one pass. */
const GAP_MS = 500;

/** The kinds whose lists grow with the cluster. */
const LARGE_KINDS = ['ingresses', 'services', 'endpointslices', 'secrets'];
const LARGE_GATEWAY_KINDS = ['routes', 'services', 'upstreams', 'ssls'];

/** An edit of one Ingress among 100, and among 1,000. */
export function ingressEdit(options: Options): Promise<Figure[]> {
  const [many, few] = [Math.ceil(1000 * options.scale), Math.ceil(100 * options.scale)];
  const small = `${EVENKEEL} with ${few}`;
  const read = figure(`Read for an edit of one Ingress among ${many}`, 'kB', { side: small, atMost: 2 });

  return withMeter(options, async (work, meter) => {
    const steps = [
      { side: small, prefix: 'first', count: few },
      { side: EVENKEEL, prefix: 'more', count: many - few },
    ];
    for (const { side, prefix, count } of steps) {
      await work.createWithServices(prefix, count);
      await settle(work.side.stack);
      for (let round = 0; round < options.rounds; round++) {
        const before = meter.bytes;
        await work.edit(nameAt('first', 0));
        await settle(work.side.stack);
        addSample(read, side, (meter.bytes - before) / 1000);
      }
    }
    return [read];
  });
}

/** Endpoint changes among 300 Ingresses while the gateway's run is blocked, or that of the Ingress in front. */
export function blockedReads(options: Options): Promise<Figure[]> {
  const count = Math.ceil(300 * options.scale);
  const name = nameAt('site', 0);

  return withMeter(options, async (work, meter) => {
    const { stack } = work.side;
    const [proxy, ingress] = ['GatewayProxy/shop/main', `Ingress/shop/${name}`];
    const read = figure(`Read for ${CHANGES} endpoint changes among ${count} Ingresses`, 'kB');
    const measure = async (trouble: string): Promise<Figure> => {
      const lists = figure(`Full lists in ${CHANGES} endpoint changes, ${trouble}`, 'lists', { atMost: 1 });
      await rest();
      for (let round = 0; round < options.rounds; round++) {
        const [before, mark] = [meter.bytes, new AuditMark(stack.auditLog)];
        work.gateway.clearRequests();
        await medianOf(CHANGES, GAP_MS, () => work.moveEndpoint(name));
        await rest();
        addSample(lists, EVENKEEL, fullLists(work, mark));
        addSample(read, trouble, (meter.bytes - before) / 1000);
      }
      return lists;
    };

    await work.createWithServices('site', count);
    await settle(stack);
    const healthy = await measure('with all well');

    await stack.cluster.patch(proxy, { spec: { plugins: [{ name: 'no-such-plugin', enabled: true }] } });
    await untilBlocked(stack, proxy);
    const blocked = await measure('with the proxy blocked');
    await stack.cluster.patch(proxy, { spec: { plugins: null } });
    await settle(stack);

    await stack.cluster.patch(ingress, { metadata: { annotations: { 'k8s.apisix.apache.org/auth-type': 'keyAuht' } } });
    await untilBlocked(stack, ingress);
    return [healthy, blocked, await measure('with a typo in the Ingress'), read];
  });
}

/** How often the kind that was listed most was listed whole, by the API server or the gateway. */
function fullLists({ gateway }: IngressWork, mark: AuditMark): number {
  const lists = mark.requests().filter(({ verb, uri }) => verb === 'list' && !/Selector=|continue=/.test(uri));
  return Math.max(
    ...LARGE_KINDS.map((kind) => lists.filter(({ resource }) => resource === kind).length),
    ...LARGE_GATEWAY_KINDS.map(
      (kind) =>
        gateway.requests.filter(({ method, path }) => `${method} ${path}` === `GET /apisix/admin/${kind}`).length,
    ),
  );
}

/** Runs an Evenkeel that reaches both the API server and the gateway through one meter. */
async function withMeter<T>(options: Options, use: (work: IngressWork, meter: Meter) => Promise<T>): Promise<T> {
  const stack = await startStack({ crds: ['apisix'], crdRoot: options.crds, audit: true });
  try {
    const meter = new Meter(stack.workspace.signal);
    const credentials = { ...stack.credentials, server: await meter.before(stack.credentials.server) };
    const env = { KUBECONFIG: stack.workspace.write('metered.kubeconfig', renderKubeconfig(credentials)) };
    const processes = [await startEvenkeel(stack, { env, args: NO_RESYNC })];
    return await use(await IngressWork.on({ name: EVENKEEL, stack, processes }, { meter }), meter);
  } finally {
    await stack.stop();
  }
}
