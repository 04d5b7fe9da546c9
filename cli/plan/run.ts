import { Registry } from 'prom-client';

import { reportOf } from '../../rules/engine/fault.js';
import type { ObjectPlan } from '../../rules/engine/plan.js';
import type { Controller, PlanRequest } from '../../worker/controller.js';
import { ALL_CONTROLLERS } from '../../worker/controllers/index.js';
import { CONTROLLERS } from '../../worker/flags.js';
import { isInstalled, selectControllers } from '../../worker/installation.js';
import type { Settings } from '../../worker/settings.js';
import { usageError } from '../errors.js';
import { type ObjectName, parseObjectName, requireObject, resolveTarget } from '../object-name.js';
import { whereaboutsOf } from '../options.js';
import { show } from '../output.js';
import { printAside, styled } from '../terminal.js';
import { withFix } from '../views/common.js';
import { plannedCluster, type PlannedCluster } from './cluster.js';
import { ALL, FIELD_MANAGER, FILENAME, OFFLINE } from './flags.js';
import { renderReport } from './render.js';
import { buildReport, type ControllerPlans, exitCodeOf } from './report.js';

/** `evenkeel plan`. Returns its exit code. */
export async function runPlan(words: string[], settings: Settings): Promise<number> {
  const offline = settings.get(OFFLINE);
  checkUsage(words, settings);
  const controllers = selectControllers(ALL_CONTROLLERS, settings);
  const named = words.length > 0 ? parseObjectName(words, controllers) : undefined;

  const cluster = await plannedCluster(settings, controllers);
  const { results, notes } = named
    ? { results: [await planOne(named, cluster, settings)], notes: [] }
    : await planAll(controllers, cluster, settings);
  const report = buildReport(results, [...cluster.notes, ...notes], offline);

  show(settings, report, renderReport);
  printAside(report.errors.map((error) => [styled('red', 'error: '), `${error.controller}: ${withFix(error)}`]));
  return exitCodeOf(report);
}

function checkUsage(words: string[], settings: Settings): void {
  if (words.length > 0 && settings.get(ALL)) throw usageError('name an object or give --all, but not both');
  if (settings.get(FILENAME)) return;
  // With an unset variable in `-f "$FILES"`, a plan of the live cluster would pass for that of a pull request.
  if (settings.isOnCommandLine(FILENAME)) throw usageError('--filename: it names no file');
  if (settings.get(OFFLINE)) throw usageError('--offline takes the files for the whole cluster: name them with -f');
  if (settings.get(FIELD_MANAGER)) throw usageError('--field-manager says how files are applied: name them with -f');
}

async function planOne(named: ObjectName, cluster: PlannedCluster, settings: Settings): Promise<ControllerPlans> {
  const { reader, stored, defaultNamespace } = cluster;
  const only = await resolveTarget(named, whereaboutsOf(settings, defaultNamespace), reader);
  const result = await collect(named.kind.controller, settings, { reader, stored, only });
  // An object that is gone has a plan as long as it has left something behind.
  if (result.plans.every(({ changes }) => changes.length === 0)) await requireObject(named.kind, only, reader);
  return result;
}

async function planAll(
  controllers: Controller[],
  { reader, stored }: PlannedCluster,
  settings: Settings,
): Promise<{ results: ControllerPlans[]; notes: string[] }> {
  const installed = await Promise.all(controllers.map((controller) => isInstalled(controller, reader)));
  const present = controllers.filter((_, index) => installed[index]);
  const absent = controllers.filter((_, index) => !installed[index]).map(({ name }) => name);
  const isSurprising = absent.length > 0 && (present.length === 0 || settings.get(CONTROLLERS) !== undefined);
  return {
    results: await Promise.all(present.map((controller) => collect(controller, settings, { reader, stored }))),
    notes: isSurprising ? [`Nothing was planned for ${absent.join(', ')}: the CRDs are not installed.`] : [],
  };
}

/** One controller that lacks a right must not hide the plans of the others. */
async function collect(controller: Controller, settings: Settings, request: PlanRequest): Promise<ControllerPlans> {
  const reconciler = await controller.load(settings, new Registry());
  const plans: ObjectPlan[] = [];
  try {
    for await (const plan of reconciler.plan({ ...request, offline: settings.get(OFFLINE) })) plans.push(plan);
    return { controller: controller.name, plans };
  } catch (error) {
    return { controller: controller.name, plans, error: reportOf(error) };
  }
}
