import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { IngressWork } from './ingress-work.js';
import { medianOf, numbered, residentMegabytes, rest, takeTurns } from './measure.js';
import type { Options } from './options.js';
import { largestPayload } from './payloads.js';
import { GO_CONTROLLER as GO, goIngressController } from './peers.js';
import { evenkeel, FLOOR, type Side, stackOf, withSides } from './sides.js';
import { withEmptyWorkflow } from './temporal-floor.js';

const CRDS = ['apisix'];
const STANDALONE = `${EVENKEEL} in standalone mode`;
const EMPTY = 'an empty workflow';

/** The gateway's run closes within this time, so each change includes the cost of starting a new one. */
const QUIET_MS = 1500;

async function prepare(side: Side, services: string[]): Promise<IngressWork> {
  const work = await IngressWork.on(side, { mode: side.name === STANDALONE ? 'apisix-standalone' : 'apisix' });
  await work.addServices(services);
  return work;
}

/** Times 2,000 new Ingresses, each with a Service of its own, beside 200 of them. */
export function newIngresses(options: Options): Promise<Figure[]> {
  const [many, few] = [Math.ceil(2000 * options.scale), Math.ceil(200 * options.scale)];
  const small = `${EVENKEEL} with ${few}`;
  const time = figure(
    `${many} new Ingresses`,
    'ms',
    { side: FLOOR, atMost: 2 },
    { side: GO, atMost: 1 },
    { side: small, atMost: 12 },
  );
  const memory = figure(`Memory with ${many} Ingresses`, 'MB', { side: small, atMost: 12 });
  const contenders = [evenkeel(), evenkeel(small), evenkeel(STANDALONE), { name: FLOOR }, goIngressController(options)];
  const servicesOf = ({ name }: Side): string[] => numbered('service', name === small ? few : many);

  return withSides(options, CRDS, contenders, async (sides) => {
    const works: IngressWork[] = [];
    for (const side of sides) {
      const work = await prepare(side, servicesOf(side));
      await work.create('warm', few, servicesOf(side));
      await work.deleteAll();
      works.push(work);
    }
    await takeTurns(options.rounds, works, async (work) => {
      const { name, processes } = work.side;
      const services = servicesOf(work.side);
      await rest();
      addSample(time, name, await work.create('site', services.length, services));
      if (processes.length > 0) addSample(memory, name, residentMegabytes(...processes));
      await work.deleteAll();
    });
    return [time, memory, await largestPayload(`with ${many} Ingresses`, stackOf(sides, EVENKEEL))];
  });
}

/** 2,000 new Ingresses in the ingress-nginx dialect, beside as many plain ones. */
export function nginxIngresses(options: Options): Promise<Figure[]> {
  const services = numbered('service', Math.ceil(2000 * options.scale));
  const plain = `${EVENKEEL} with plain Ingresses`;
  const time = figure(`${services.length} new Ingresses of ingress-nginx`, 'ms', { side: plain, atMost: 1.25 });
  const writes = figure('Gateway writes for them', 'writes');

  return withSides(options, CRDS, [evenkeel(), evenkeel(plain)], async (sides) => {
    const works: IngressWork[] = [];
    for (const side of sides) {
      const work = await IngressWork.on(side, { isNginx: side.name !== plain });
      await work.addServices(services);
      await work.create('warm', Math.ceil(services.length / 10), services);
      await work.deleteAll();
      works.push(work);
    }
    await takeTurns(options.rounds, works, async (work) => {
      await rest();
      work.gateway.clearRequests();
      addSample(time, work.side.name, await work.create('site', services.length, services));
      addSample(writes, work.side.name, work.gateway.writes().length);
      await work.deleteAll();
    });
    return [time, writes];
  });
}

/** An endpoint change behind one Ingress of 2,000 or of 10, and behind 500 of the 2,000. */
export function endpointChange(options: Options): Promise<Figure[]> {
  const [many, few, sharing] = [Math.ceil(2000 * options.scale), 10, Math.ceil(500 * options.scale)];
  const small = `${EVENKEEL} with ${few}`;
  const one = figure(
    `An endpoint change with ${many} Ingresses`,
    'ms',
    { side: small, atMost: 1.3 },
    { side: EMPTY, atMost: 3 },
    { side: GO, atMost: 1 },
  );
  const requests = figure('Gateway requests for that change', 'requests');
  const writes = figure('Gateway writes for that change', 'writes', { atMost: 1 });
  const shared = figure(
    `One Service behind ${sharing} Ingresses`,
    'ms',
    { side: FLOOR, atMost: 2 },
    { side: GO, atMost: 1 },
  );
  const contenders = [evenkeel(), evenkeel(small), evenkeel(STANDALONE), { name: FLOOR }, goIngressController(options)];
  const [service = ''] = numbered('service', 1);

  return withSides(options, CRDS, contenders, async (sides) => {
    const works: IngressWork[] = [];
    for (const side of sides) {
      const services = numbered('service', side.name === small ? few : many - sharing);
      const work = await prepare(side, [...services, 'shared']);
      await work.create('site', services.length, services);
      if (side.name !== small) await work.create('front', sharing, ['shared']);
      await medianOf(side.name === GO || side.name === STANDALONE ? 3 : 100, 20, () => work.moveEndpoint(service));
      works.push(work);
    }

    return withEmptyWorkflow(stackOf(sides, EVENKEEL), async (emptyWorkflow) => {
      await medianOf(100, 0, emptyWorkflow);
      await takeTurns(options.rounds, works, async (work) => {
        const { name } = work.side;
        await rest();
        work.gateway.clearRequests();
        addSample(one, name, await medianOf(3, name === FLOOR ? 100 : QUIET_MS, () => work.moveEndpoint(service)));
        if (name === EVENKEEL || name === GO) {
          addSample(requests, name, work.gateway.requests.length / 3);
          addSample(writes, name, work.gateway.writes().length / 3);
        }
        if (name === EVENKEEL) addSample(one, EMPTY, await medianOf(3, QUIET_MS, emptyWorkflow));
        if (name !== small) addSample(shared, name, await work.moveEndpoint('shared'));
      });
      return [one, writes, requests, shared];
    });
  });
}
