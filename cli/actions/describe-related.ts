import pMap from 'p-map';

import type { KubeReader } from '../../engine/clients/kubernetes/reader.js';
import { listOpenRuns } from '../../engine/clients/temporal/records.js';
import { type Problem, problemOf, reportOf } from '../../engine/rules/fault.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { metadataOf } from '../../engine/rules/kubernetes/resource.js';
import type { NamedKind } from '../../engine/worker/controller.js';
import { isInstalled, selectControllers } from '../../engine/worker/installation.js';
import type { Settings } from '../../engine/worker/settings.js';
import { loadReconciler, openCluster } from '../cluster.js';
import { nameOf, noSuchObject, type ObjectName, parseKind, resolveTarget } from '../object-name.js';
import { namespaceOptionsOf } from '../options.js';
import { show } from '../output.js';
import { openRuns } from '../temporal.js';
import { relatedView } from '../views/related.js';
import { descriptionOf } from './describe.js';

/** Each is compared afresh, with its gateway or its cloud. The rest are only named. */
const MOST_DESCRIBED = 10;

/** `describe` for an object that has no run: it describes the objects that use it or make it. */
export async function describeRelated(settings: Settings, named: ObjectName<NamedKind>): Promise<void> {
  const kube = openCluster(settings);
  const related = await resolveTarget(named, namespaceOptionsOf(settings, kube.connection.defaultNamespace), kube);
  const [object, { targets, warnings }] = await Promise.all([
    kube.get(metadataOf(named.kind.resource), related),
    findConcerned(settings, kube, related),
  ]);
  if (!object && targets.length === 0 && warnings.length === 0) throw await noSuchObject(named.kind, related, kube);

  const ordered = targets.length > MOST_DESCRIBED ? await openFirst(settings, targets) : targets;
  const described = await pMap(
    ordered.slice(0, MOST_DESCRIBED),
    (target) => descriptionOf(settings, { kube, target, kind: parseKind(target.kind, settings.program.controllers) }),
    { concurrency: 5 },
  );
  const concerned = described.map(({ description }) => description);
  const report = {
    object: related,
    exists: object !== undefined,
    concerned,
    others: ordered.slice(MOST_DESCRIBED),
    warnings,
  };
  show(settings, report, (each) => relatedView(each, Date.now()));
  if (warnings.length > 0 || described.some(({ isTracked }) => !isTracked)) process.exitCode = 1;
}

/** Someone who may list one controller's objects may be unable to list another's. */
async function findConcerned(
  settings: Settings,
  reader: KubeReader,
  related: Target,
): Promise<{ targets: Target[]; warnings: Problem[] }> {
  const warnings: Problem[] = [];
  const found = await pMap(selectControllers(settings), async (controller) => {
    try {
      if (!controller.describes?.some(({ resource }) => resource.kind === related.kind)) return [];
      if (!(await isInstalled(controller, reader))) return [];
      const reconciler = await loadReconciler({ controller }, settings);
      return (await reconciler.usersOf?.(related, reader)) ?? [];
    } catch (error) {
      const problem = problemOf(reportOf(error));
      warnings.push({ ...problem, message: `the objects of ${controller.name} are left out: ${problem.message}` });
      return [];
    }
  });
  return { targets: found.flat(), warnings };
}

/** Those with an open run have not converged. Without Temporal the order stays as it is. */
async function openFirst(settings: Settings, targets: Target[]): Promise<Target[]> {
  const kinds = [...new Set(targets.map(({ kind }) => kind))];
  const runs = await listOpenRuns(openRuns(settings).temporal, kinds).catch(() => []);
  const open = new Set(runs.flatMap(({ status }) => (status ? nameOf(status.object) : [])));
  return targets.toSorted((left, right) => Number(open.has(nameOf(right))) - Number(open.has(nameOf(left))));
}
