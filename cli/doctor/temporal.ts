import { isOpen, latestRunOf } from '../../engine/clients/temporal/records.js';
import type { Runs } from '../../engine/clients/temporal/runs.js';
import { hasSearchAttributes, registrationCommand } from '../../engine/clients/temporal/search-attributes.js';
import { SWEEP_KIND } from '../../engine/rules/run.js';
import type { Check } from '../../engine/worker/controller.js';
import { RESYNC_PERIOD, WATCH_NAMESPACES } from '../../engine/worker/flags.js';
import { namespaceMismatch } from '../../engine/worker/same-namespaces.js';
import type { Settings } from '../../engine/worker/settings.js';
import { counted, someOf } from '../../util/text.js';
import { noWorker, openRuns, workersOf } from '../temporal.js';
import { timeBetween } from '../views/common.js';
import { check, checkOfError, type Finding } from './check.js';

/** `runs` is set if the server answers. */
export async function checkTemporal(settings: Settings): Promise<{ checks: Check[]; runs?: Runs }> {
  try {
    const runs = openRuns(settings);
    await runs.temporal.check();
    const { address, namespace } = runs.temporal.config;
    const connection: Check = { name: 'connection', result: 'ok', message: `${address}, namespace ${namespace}` };
    const others = await Promise.all([
      check('search attributes', () => checkSearch(runs)),
      check('workers', () => checkWorkers(runs, settings)),
    ]);
    return { checks: [connection, ...others], runs };
  } catch (error) {
    return { checks: [checkOfError('connection', error, 'failed')] };
  }
}

async function checkSearch({ temporal }: Runs): Promise<Finding> {
  if (await hasSearchAttributes(temporal)) return { result: 'ok', message: 'registered' };
  return {
    result: 'warning',
    message: 'not registered, so the UI cannot filter runs by controller, object or state',
    fix: `Evenkeel registers them if it may. Otherwise: ${registrationCommand(temporal.config)}`,
  };
}

async function checkWorkers(runs: Runs, settings: Settings): Promise<Finding> {
  const workers = await workersOf(runs, settings);
  const mismatch = namespaceMismatch(workers, settings.get(WATCH_NAMESPACES));
  if (mismatch) return { result: 'warning', message: mismatch.message, fix: mismatch.fix };
  if (workers.length > 0)
    return { result: 'ok', message: `${counted(workers.length, 'worker')} polling: ${someOf(workers)}` };
  const { message, fix } = noWorker(runs);
  return { result: 'failed', message, fix };
}

/** Only a watcher starts sweeps, so a recent one is the sign that a watcher runs. */
export async function checkSweep({ temporal }: Runs, controller: string, settings: Settings): Promise<Finding> {
  const run = await latestRunOf(temporal, { kind: SWEEP_KIND, name: controller });
  const noWatcher =
    'Check that some "evenkeel run" has the role all or watcher and this controller, and see its /readyz.';
  if (!run?.status)
    return { result: 'warning', message: 'none has run, so nothing may be watching the cluster', fix: noWatcher };

  const { state, message, fix } = run.status;
  const age = timeBetween(run.startedAt, Date.now());
  if (state === 'Retrying' || state === 'Blocked') return { result: 'failed', message, fix };
  if (isOpen(run) || Date.now() - Date.parse(run.startedAt) < 2 * settings.get(RESYNC_PERIOD)) {
    return { result: 'ok', message: `${age} ago: ${message}` };
  }
  return { result: 'warning', message: `the last was ${age} ago, over twice --resync-period`, fix: noWatcher };
}
