import { type Problem, problemOf, reportOf } from '../engine/rules/fault.js';
import { type HealthReport, isUnhealthy } from '../engine/rules/health.js';
import type { HealthRequest, Reconciler } from '../engine/worker/controller.js';
import type { Settings } from '../engine/worker/settings.js';
import { distinct } from '../util/collections.js';
import { compareText } from '../util/text.js';
import { loadReconciler } from './cluster.js';
import { type Kind, nameOf } from './object-name.js';
import type { UnhealthyEntry } from './views/status.js';

/** What cannot be judged is a warning, since the rest of the answer is still worth having. */
export async function healthFrom(reconciler: Reconciler, request: HealthRequest): Promise<HealthReport> {
  try {
    return (await reconciler.health?.(request)) ?? { objects: [], unknown: [] };
  } catch (error) {
    const problem = problemOf(reportOf(error));
    return { objects: [], unknown: [{ ...problem, message: `health was not judged: ${problem.message}` }] };
  }
}

/** What does not work among these kinds, a line for each finding. */
export async function findUnhealthy(
  settings: Settings,
  kinds: Kind[],
  request: HealthRequest,
): Promise<{ unhealthy: UnhealthyEntry[]; warnings: Problem[] }> {
  const reports = await Promise.all(
    distinct(kinds.map(({ controller }) => controller)).map(async (controller) => {
      const report = await healthFrom(await loadReconciler({ controller }, settings), request);
      return { controller: controller.name, ...report };
    }),
  );
  const unhealthy = reports.flatMap(({ controller, objects }) =>
    objects
      .filter(({ target }) => kinds.some(({ resource }) => resource.kind === target.kind))
      .flatMap(({ target, findings }) =>
        findings.filter(isUnhealthy).map((finding) => ({ controller, object: target, ...problemOf(finding) })),
      ),
  );
  unhealthy.sort((left, right) => compareText(nameOf(left.object), nameOf(right.object)));
  return { unhealthy, warnings: reports.flatMap(({ unknown }) => unknown) };
}
