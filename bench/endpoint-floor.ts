import { randomUUID } from 'node:crypto';

import { type ApisixStandIn, startApisixStandIn } from '../sandbox/apisix/stand-in.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { GatewayFloor } from './gateway-floor.js';
import { IngressWork } from './ingress-work.js';
import { medianOf, nameAt, rest, takeTurns, timed } from './measure.js';
import type { Options } from './options.js';
import { settle } from './runs.js';
import { evenkeel, FLOOR, withSides } from './sides.js';

/** Longer than anything lingers, so that each change finds Evenkeel at rest. */
const QUIET_MS = 1500;

/** A Service that no Ingress uses, whose changes the floor follows. */
const SPARE = 'spare';

/**
 * One endpoint change among 2,000 Ingresses. The floor makes the same patch on the same API server, and then the one
 * write that is needed, to a gateway of its own that holds the same objects.
 */
export function endpointFloor(options: Options, mode: ApisixStandIn['mode']): Promise<Figure[]> {
  const count = Math.ceil(2000 * options.scale);
  const isStandalone = mode === 'apisix-standalone';
  const work = `One endpoint change among ${count} Ingresses`;
  const time = isStandalone
    ? figure(`${work}, in standalone mode`, 'ms')
    : figure(work, 'ms', { side: FLOOR, atMost: 6 });

  return withSides(options, ['apisix'], [evenkeel()], async ([side]) => {
    const ours = await IngressWork.on(side, { mode });
    await ours.addServices([SPARE]);
    await ours.createWithServices('site', count);
    await settle(side.stack);

    const copy = await startApisixStandIn({ mode, logLimit: 0 });
    try {
      const write = isStandalone ? documentWriter(ours.gateway, copy) : upstreamWriter(copy);
      const turns = [
        { name: EVENKEEL, move: () => ours.moveEndpoint(nameAt('site', 0)) },
        { name: FLOOR, move: () => timed(async () => write(await ours.patchEndpoint(SPARE))) },
      ];
      for (const { move } of turns) await medianOf(isStandalone ? 5 : 100, 20, move);
      await takeTurns(options.rounds, turns, async ({ name, move }) => {
        await rest();
        addSample(time, name, await medianOf(5, QUIET_MS, move));
      });
      return [time];
    } finally {
      await copy.close();
    }
  });
}

function upstreamWriter(gateway: ApisixStandIn): (host: string) => Promise<void> {
  const floor = new GatewayFloor(gateway);
  return (host) => floor.putUpstream(SPARE, host);
}

/** The floor keeps the document in memory, and reads nothing. */
function documentWriter(original: ApisixStandIn, gateway: ApisixStandIn): (host: string) => Promise<void> {
  const floor = new GatewayFloor(gateway);
  const [routes, services] = [original.list('routes'), original.list('services')];
  const [first, ...others] = original.list('upstreams');
  let version = 0;
  return (host) => {
    const upstreams = [{ ...first, nodes: [{ host, port: 8080, weight: 1 }], modifiedIndex: ++version }, ...others];
    const versions = { routes_conf_version: 1, services_conf_version: 1, upstreams_conf_version: version };
    return floor.put('configs', { routes, services, upstreams, ...versions }, { 'x-digest': randomUUID() });
  };
}
