import { setTimeout as sleep } from 'node:timers/promises';

import { AuditMark } from '../sandbox/audit.js';
import { startEvenkeel } from '../sandbox/evenkeel.js';
import { renderKubeconfig } from '../sandbox/kubeconfig.js';
import type { Service } from '../sandbox/service.js';
import { startStack } from '../sandbox/stack.js';
import { FanOutWork, namespaceManifest, parentManifest } from './fan-out-work.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { inParallel, numbered, residentMegabytes } from './measure.js';
import { Meter } from './meter.js';
import type { Options } from './options.js';
import { settle } from './runs.js';
import { evenkeel, NO_RESYNC, withSides } from './sides.js';

// What a fan-out costs under load. These are counts, so one stack serves for every side, one after the other.

const CRDS = ['external-secrets'];

/** The chart's limit of 1 GiB. */
const MEMORY_LIMIT_MB = 1074;

/** One new namespace that 10 parents select, and one that 50 do. */
export async function sharedNamespace(options: Options): Promise<Figure[]> {
  const [many, few] = [50, 10];
  const small = `${EVENKEEL} with ${few}`;
  const read = figure(`Read for one new namespace under ${many} parents`, 'kB', { side: small, atMost: many / few });
  const conflicts = figure('Write conflicts for that namespace', 'conflicts', { atMost: many });

  const stack = await startStack({ crds: CRDS, crdRoot: options.crds, audit: true });
  try {
    const { cluster, credentials, workspace } = stack;
    const meter = new Meter(workspace.signal);
    const server = await meter.before(credentials.server);
    const KUBECONFIG = workspace.write('metered.kubeconfig', renderKubeconfig({ ...credentials, server }));
    await startEvenkeel(stack, { args: NO_RESYNC, env: { KUBECONFIG } });

    for (const [side, group, parents] of [
      [small, 'few', few],
      [EVENKEEL, 'many', many],
    ] as const) {
      await cluster.create(namespaceManifest(group, group));
      await inParallel(numbered(group, parents), (name) => cluster.create(parentManifest(name, group)));
      await settle(stack);
      for (const name of numbered(group, options.rounds)) {
        const [mark, before] = [new AuditMark(stack.auditLog), meter.bytes];
        await cluster.create(namespaceManifest(name, group));
        await settle(stack);
        addSample(read, side, (meter.bytes - before) / 1000);
        addSample(conflicts, side, mark.writes().filter(({ code }) => code === 409).length);
        const { length } = await cluster.list('ExternalSecret', { namespace: name });
        if (length !== parents) throw new Error(`${name} got ${length} of ${parents} children`);
      }
    }
    return [read, conflicts];
  } finally {
    await stack.stop();
  }
}

/** Peak memory with a 900 kB template, beside that with a small one. One round, since it writes 270 MB to etcd. */
export function largeTemplate(options: Options): Promise<Figure[]> {
  const size = Math.ceil(300 * options.scale);
  const small = `${EVENKEEL} with a small template`;
  const target = { atMost: MEMORY_LIMIT_MB };
  const writing = figure(`Peak memory while a 900 kB template goes to ${size} namespaces`, 'MB', target);
  const restarting = figure('Peak memory from a restart until its sweep has ended', 'MB', target);

  return withSides(options, CRDS, [evenkeel()], async ([side]) => {
    const { stack, processes } = side;
    const work = await FanOutWork.on(side);
    for (const [name, group, bytes] of [
      [small, 'small', 0],
      [EVENKEEL, 'large', 900_000],
    ] as const) {
      await work.addGroup(group, size);
      addSample(
        writing,
        name,
        await peakDuring(
          processes,
          work.create(group, bytes).then(() => settle(stack)),
        ),
      );
      await Promise.all(processes.map((each) => each.stop()));
      for (const each of processes) each.launch();
      const swept = Promise.all(processes.map((each) => each.ready())).then(() => settle(stack));
      addSample(restarting, name, await peakDuring(processes, swept));
    }
    return [writing, restarting];
  });
}

async function peakDuring(processes: Service[], work: Promise<unknown>): Promise<number> {
  const isOver = work.then(() => true);
  let peak = 0;
  do peak = Math.max(peak, residentMegabytes(...processes));
  while (!(await Promise.race([isOver, sleep(100, false)])));
  return peak;
}
