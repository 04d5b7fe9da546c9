import { once, setMaxListeners } from 'node:events';

import { collectDefaultMetrics, Registry } from 'prom-client';

import { LiveReader } from '../../clients/kubernetes/live-reader.js';
import { log } from '../../clients/log.js';
import { NAMESPACES } from '../../rules/kubernetes/core.js';
import { connectToKubernetes } from '../connections.js';
import { serveEndpoints } from '../endpoints.js';
import { LOG_LEVEL } from '../flags.js';
import { shrinkHeapWhenIdle } from '../idle-memory.js';
import { loadControllers, selectControllers } from '../installation.js';
import { Readiness } from '../readiness.js';
import type { Settings } from '../settings.js';
import { SHADOW_GRACE_PERIOD, SHADOW_INTERVAL } from './flags.js';
import { ShadowMetrics } from './metrics.js';
import { Shadow } from './shadow.js';

/**
 * `evenkeel run --shadow`. It cannot write to the cluster, because all it holds is a reader, and of a controller it
 * calls only `plan`. A bad setting throws before anything has started; a missing server is waited for.
 */
export async function runShadowService(settings: Settings, signal: AbortSignal): Promise<void> {
  setMaxListeners(0, signal);
  const registry = new Registry();
  const readiness = new Readiness();
  const kubernetes = connectToKubernetes(settings);
  // The controllers' own metrics describe passes, and some carry the names of the Go controller running beside us.
  const controllers = await loadControllers(selectControllers(settings), settings, new Registry());
  const stopEndpoints = await serveEndpoints(settings, readiness, registry);

  collectDefaultMetrics({ register: registry });
  void shrinkHeapWhenIdle(signal);
  log.level = settings.get(LOG_LEVEL);
  const names = controllers.map(({ controller }) => controller.name);
  log.info({ controllers: names, kubernetes: kubernetes.server }, 'starting in shadow mode: nothing will be written');

  const reader = new LiveReader(kubernetes, () => signal);
  const options = {
    reader,
    metrics: new ShadowMetrics(registry),
    intervalMs: settings.get(SHADOW_INTERVAL),
    gracePeriodMs: settings.get(SHADOW_GRACE_PERIOD),
    signal,
  };
  const connected = readiness.monitor('kubernetes', () => reader.serves(NAMESPACES), signal);
  const running = controllers.map(async (loaded) => {
    const shadow = new Shadow(loaded, options);
    readiness.add(loaded.controller.name, () => (shadow.problem === undefined ? [] : [shadow.problem]));
    await connected;
    await shadow.run();
  });
  // There is nothing to finish, so a comparison that is waiting on a silent gateway is simply left.
  await Promise.race([Promise.all(running), signal.aborted || once(signal, 'abort')]);

  stopEndpoints();
  kubernetes.close();
  log.info('stopped');
}
