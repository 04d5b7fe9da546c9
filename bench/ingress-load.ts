import { setTimeout as sleep } from 'node:timers/promises';

import type { Manifest } from '../sandbox/admin-client.js';
import { addSample, EVENKEEL, type Figure, figure, median, percentile } from './figures.js';
import { IngressWork } from './ingress-work.js';
import { medianOf, nameAt, numbered, rest, takeTurns } from './measure.js';
import type { Options } from './options.js';
import { askForSweep, settle } from './runs.js';
import { evenkeel, type Side, withSides } from './sides.js';

// How one tenant's changes fare while others keep the gateway busy.

const CRDS = ['apisix'];
const CHURN_SECONDS = 20;
/** An endpoint change that takes longer than this counts as lost. */
const LOST_AFTER_MS = 30_000;
const TLS_SECRET = 'wildcard';

/** Ten endpoint changes a second among 1,000 Ingresses, with and without one edit a second beside them. */
export function endpointChurn(options: Options): Promise<Figure[]> {
  const count = Math.ceil(1000 * options.scale);
  const quiet = `${EVENKEEL} without the edits`;
  const load = `10 endpoint changes and 1 edit a second among ${count} Ingresses`;
  const middle = figure(`${load}: median`, 'ms', { side: quiet, atMost: 2 });
  const tail = figure(`${load}: 99th percentile`, 'ms', { side: quiet, atMost: 2 });
  const lost = figure('Endpoint changes lost', 'changes', { atMost: 0 });

  return withSides(options, CRDS, [evenkeel()], async ([side]) => {
    const work = await IngressWork.on(side);
    const names = await work.createWithServices('site', count);
    await settle(side.stack);
    // No Service has two changes under way, because Evenkeel would then rightly skip the first address.
    const churn = (seconds: number): Promise<number[]> =>
      atRate(10, seconds, (index) => orLost(work.moveEndpoint(nameAt('site', index % count))));
    const edits = (seconds: number): Promise<number[]> =>
      atRate(1, seconds, (index) => work.edit(names.at(-1 - (index % count)) ?? ''));
    await Promise.all([churn(5), edits(5)]);

    await takeTurns(options.rounds, [quiet, EVENKEEL], async (name) => {
      await rest();
      const [times] = await Promise.all([churn(CHURN_SECONDS), name === EVENKEEL && edits(CHURN_SECONDS)]);
      addSample(middle, name, median(times));
      addSample(tail, name, percentile(99, times));
      addSample(lost, name, times.filter((time) => time >= LOST_AFTER_MS).length);
    });
    return [middle, tail, lost];
  });
}

/** An edit of a healthy Ingress beside 300 whose TLS Secret is missing, and beside 300 whose Secret is there. */
export function brokenNeighbours(options: Options): Promise<Figure[]> {
  const count = Math.ceil(300 * options.scale);
  const healthy = `${EVENKEEL} beside healthy ones`;
  const beside = `An edit beside ${count} Ingresses with no TLS Secret`;
  const arriving = figure(`${beside}, as they arrive`, 'ms', { side: healthy, atMost: 2 });
  const sweeping = figure(`${beside}, during a sweep`, 'ms', { side: healthy, atMost: 2 });
  const own = nameAt('own', 0);

  return withSides(options, CRDS, [evenkeel(), evenkeel(healthy)], async (sides) => {
    const works: IngressWork[] = [];
    for (const side of sides) {
      const work = await IngressWork.on(side);
      if (side.name === healthy) await side.stack.cluster.create(tlsSecret(side));
      await work.createWithServices('own', 1);
      await work.addServices(['theirs']);
      await medianOf(10, 0, () => work.edit(own));
      works.push(work);
    }

    await takeTurns(options.rounds, works, async (work) => {
      const { name, stack } = work.side;
      // The edits are spaced by the clock, so that both sides are sampled over the same seconds.
      const edits = async (): Promise<number> => median(await atRate(2, 4, () => work.edit(own)));
      const isAtRest = (): Promise<void> => settle(stack, 'EvenkeelState != "Blocked"');
      await isAtRest();
      const [time] = await Promise.all([edits(), work.addWithTls(numbered('neighbour', count), 'theirs', TLS_SECRET)]);
      addSample(arriving, name, time);
      await isAtRest();
      await askForSweep(stack, 'ingress');
      addSample(sweeping, name, await edits());
      await isAtRest();
      await work.deleteWithTls();
      await settle(stack);
    });
    return [arriving, sweeping];
  });
}

/** Starts each piece of work on time, whether or not the earlier ones have ended. */
function atRate<T>(perSecond: number, seconds: number, work: (index: number) => Promise<T>): Promise<T[]> {
  const start = (_: unknown, index: number): Promise<T> => sleep((index * 1000) / perSecond).then(() => work(index));
  return Promise.all(Array.from({ length: perSecond * seconds }, start));
}

function orLost(arrival: Promise<number>): Promise<number> {
  return Promise.race([arrival, sleep(LOST_AFTER_MS, LOST_AFTER_MS, { ref: false })]);
}

function tlsSecret({ stack }: Side): Manifest {
  const { cert, key } = stack.authority.issue({ commonName: 'example.com', dnsNames: ['*.example.com'] });
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: TLS_SECRET, namespace: 'shop' },
    type: 'kubernetes.io/tls',
    stringData: { 'tls.crt': cert, 'tls.key': key },
  };
}
