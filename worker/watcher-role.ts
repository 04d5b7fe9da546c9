import { Counter, Gauge, type Registry } from 'prom-client';

import type { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { wait } from '../clients/wait.js';
import { reportOf } from '../rules/engine/fault.js';
import { ControllerWatcher } from '../watcher/engine/controller-watcher.js';
import type { WatchHealth } from '../watcher/engine/informer.js';
import { WakeQueue } from '../watcher/engine/wake-queue.js';
import { RESYNC_PERIOD, ROLE } from './flags.js';
import { isInstalled, type LoadedController } from './installation.js';
import type { Process } from './process.js';

const INSTALL_POLL_MS = 3000;

/** Watches the cluster and wakes runs, until the process is told to stop. */
export async function runWatcherRole(process: Process, reader: LiveReader): Promise<void> {
  const { controllers, runs, metrics, signal } = process;
  if (process.settings.get(ROLE) === 'worker') return;
  const queue = new WakeQueue((target, wake) => runs.wake(target, wake));
  const watches = new Map<string, WatchHealth[]>();
  exportMetrics(metrics, queue, watches);

  await Promise.all(
    controllers.map(async (loaded) => {
      watches.set(loaded.controller.name, await startWhenInstalled(loaded, process, reader, queue));
    }),
  );
  while (await wait(Infinity, signal));
  await queue.close();
}

/** A controller whose CRDs are missing watches nothing, so it needs no rights and does not hold up readiness. */
async function startWhenInstalled(
  { controller, reconciler }: LoadedController,
  { settings, readiness, signal }: Process,
  reader: LiveReader,
  queue: WakeQueue,
): Promise<WatchHealth[]> {
  const resyncPeriodMs = settings.get(RESYNC_PERIOD);
  let hasSaidMissing = false;
  readiness.add(controller.name, () => ['not started yet']);
  do {
    try {
      if (await isInstalled(controller, reader)) {
        const watcher = new ControllerWatcher({ controller: controller.name, reader, queue, resyncPeriodMs, signal });
        await watcher.start(reconciler.watch);
        readiness.add(controller.name, () =>
          watcher.watches.flatMap(({ resource, problem }) => (problem ? [`watch of ${resource}: ${problem}`] : [])),
        );
        return watcher.watches;
      }
      if (!hasSaidMissing) log.info({ controller: controller.name }, 'waiting for the CRDs to be installed');
      hasSaidMissing = true;
      readiness.add(controller.name, () => []);
    } catch (error) {
      readiness.add(controller.name, () => [reportOf(error).message]);
    }
  } while (await wait(INSTALL_POLL_MS, signal));
  return [];
}

function exportMetrics(metrics: Registry, queue: WakeQueue, watches: Map<string, WatchHealth[]>): void {
  const byWatch = { labelNames: ['controller', 'resource'], registers: [metrics] };
  const eachWatch = (visit: (labels: Record<string, string>, watch: WatchHealth) => void): void => {
    for (const [controller, all] of watches)
      for (const watch of all) visit({ controller, resource: watch.resource }, watch);
  };

  new Gauge({
    name: 'evenkeel_wake_queue_length',
    help: 'Objects with a wake that Temporal has yet to accept.',
    registers: [metrics],
    collect() {
      this.set(queue.size);
    },
  });
  new Gauge({
    ...byWatch,
    name: 'evenkeel_watch_up',
    help: 'Whether a watch is following the cluster.',
    collect() {
      eachWatch((labels, { problem }) => this.set(labels, problem ? 0 : 1));
    },
  });
  const counters = [
    ['lists', 'Full lists of a watched kind. Each after the first means that the watch had to start over.'],
    ['failures', 'Failed lists and watches.'],
  ] as const;
  for (const [field, help] of counters) {
    new Counter({
      ...byWatch,
      name: `evenkeel_watch_${field}_total`,
      help,
      collect() {
        this.reset();
        eachWatch((labels, watch) => this.inc(labels, watch[field]));
      },
    });
  }
}
