import { setTimeout as sleep } from 'node:timers/promises';

import { FanOutWork } from './fan-out-work.js';
import { addSample, EVENKEEL, type Figure, figure, median } from './figures.js';
import { medianOf, residentMegabytes, rest, takeTurns } from './measure.js';
import type { Options } from './options.js';
import { largestPayload } from './payloads.js';
import { startOperator } from './peers.js';
import { type Contender, evenkeel, FLOOR, type Side, stackOf, withSides } from './sides.js';

const CRDS = ['external-secrets'];
const OPERATOR = "the Operator's defaults";
const UNTHROTTLED = 'the Operator unthrottled';

function operator({ operator: file }: Options, name: string): Contender | undefined {
  return file === undefined ? undefined : { name, start: (stack) => startOperator(stack, file, name === OPERATOR) };
}

async function prepare(side: Side, groups: Record<string, number>): Promise<FanOutWork> {
  const work = await FanOutWork.on(side);
  for (const [group, size] of Object.entries(groups)) await work.addGroup(group, size);
  return work;
}

/** Create, update and delete over 1,000 namespaces. */
export function fanOut(options: Options): Promise<Figure[]> {
  const size = Math.ceil(1000 * options.scale);
  const contenders = [evenkeel(), { name: FLOOR }, operator(options, UNTHROTTLED), operator(options, OPERATOR)];
  const targets = [
    { side: FLOOR, atMost: 1.15 },
    { side: UNTHROTTLED, atMost: 1 },
    { side: OPERATOR, atMost: 0.5 },
  ];
  const verbs = (['create', 'update', 'delete'] as const).map((verb) => ({
    verb,
    result: figure(`Fan-out to ${size} namespaces: ${verb}`, 'ms', ...targets),
  }));

  return withSides(options, CRDS, contenders, async (sides) => {
    const works: FanOutWork[] = [];
    for (const side of sides) {
      const work = await prepare(side, { all: size });
      works.push(work);
      // The throttle, not the cold start, sets the pace of the Operator's defaults.
      if (side.name !== OPERATOR) for (const { verb } of verbs) await work[verb]('all');
    }
    await takeTurns(options.rounds, works, async (work) => {
      for (const { verb, result } of verbs) {
        await rest();
        addSample(result, work.side.name, await work[verb]('all'));
      }
    });
    return verbs.map(({ result }) => result);
  });
}

/** One new namespace among 5,000, and among 100. */
export function newNamespace(options: Options): Promise<Figure[]> {
  const [many, few] = [Math.ceil(5000 * options.scale), 100];
  const small = `${EVENKEEL} among ${few}`;
  const latency = figure(
    `One new namespace among ${many}`,
    'ms',
    { side: small, atMost: 2 },
    { side: UNTHROTTLED, atMost: 1 },
  );

  return withSides(options, CRDS, [evenkeel(), evenkeel(small), operator(options, UNTHROTTLED)], async (sides) => {
    const works: FanOutWork[] = [];
    for (const side of sides) {
      const work = await prepare(side, { all: side.name === small ? few : many });
      await work.create('all');
      await medianOf(side.name === UNTHROTTLED ? 2 : 20, 100, () => work.addNamespace('all'));
      works.push(work);
    }
    await takeTurns(options.rounds, works, async (work) => {
      await rest();
      addSample(latency, work.side.name, await medianOf(3, 1500, () => work.addNamespace('all')));
    });
    return [latency];
  });
}

/** Ten times the namespaces, and a small parent's edit while the large fan-out runs. */
export function fanOutGrowth(options: Options): Promise<Figure[]> {
  const [many, few] = [Math.ceil(5000 * options.scale), Math.ceil(500 * options.scale)];
  const [small, idle] = [`${EVENKEEL} with ${few}`, `${EVENKEEL} when idle`];
  const time = figure(`Fan-out to ${many} namespaces: create`, 'ms', { side: small, atMost: 12 });
  const memory = figure(`Memory after a fan-out to ${many}`, 'MB', { side: small, atMost: 12 });
  const bystander = figure(`A small parent's edit during a fan-out to ${many}`, 'ms', { side: idle, atMost: 5 });

  return withSides(options, CRDS, [evenkeel(), evenkeel(small)], async (sides) => {
    const works: FanOutWork[] = [];
    for (const side of sides) {
      const work = await prepare(side, { all: side.name === small ? few : many, warm: few, one: 1 });
      for (const step of [() => work.create('one'), () => work.create('warm'), () => work.delete('warm')]) await step();
      works.push(work);
    }
    await takeTurns(options.rounds, works, async (work) => {
      const { name, processes } = work.side;
      await rest();
      addSample(time, name, await work.create('all'));
      addSample(memory, name, residentMegabytes(...processes));
      if (name === EVENKEEL) {
        await rest();
        addSample(bystander, idle, await medianOf(3, 1500, () => work.update('one')));
        addSample(bystander, name, await editsDuring(work.update('all'), () => work.update('one')));
      }
      await work.delete('all');
    });
    return [time, memory, bystander, await largestPayload(`with ${many} namespaces`, stackOf(sides, EVENKEEL))];
  });
}

async function editsDuring(busy: Promise<unknown>, edit: () => Promise<number>): Promise<number> {
  const latencies: number[] = [];
  const isOver = busy.then(() => true);
  await sleep(500);
  do latencies.push(await edit());
  while (!(await Promise.race([isOver, sleep(1500, false)])));
  return median(latencies);
}
