import { type KubeReader, listAll } from '../../../engine/clients/kubernetes/reader.js';
import type { ObjectPlan } from '../../../engine/rules/plan.js';
import { objectPlanOf } from '../rules/changes.js';
import { parentNameOf } from '../rules/child.js';
import { assess, type Assessment, type Situation } from '../rules/fan-out.js';
import { namespaceFinalizerOf, namespaceFinalizersOn, parentNameIn } from '../rules/finalizers.js';
import { ownChildren } from '../rules/namespace-plan.js';
import { CHILDREN, childNameOf, type Parent, PARENTS } from '../rules/resources.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
import { counted, someOf } from '../../../engine/rules/text.js';
import { readNamed, readNamespaces, readOwned, sitesOf } from './sites.js';

/** Plans every parent, or `only` one, and then the finalizers that no parent accounts for. */
export async function* planFanOuts(
  reader: KubeReader,
  settings: Pick<Situation, 'defaultLimit' | 'isIncurable'>,
  only?: string,
): AsyncIterable<ObjectPlan> {
  const [namespaces, owned] = await Promise.all([readNamespaces(reader), readOwned(reader)]);
  // Last, so that a finalizer which was seen has a parent that is seen too.
  const parents = await listAll(reader, PARENTS);

  const accounted = new Set(parents.map(({ metadata }) => namespaceFinalizerOf(metadata.name)));
  const stranded = new Set(namespaces.flatMap(namespaceFinalizersOn).filter((finalizer) => !accounted.has(finalizer)));
  const subjects = new Map<string, Parent | undefined>([
    ...parents.map((parent) => [parent.metadata.name, parent] as const),
    ...[...stranded].map((finalizer) => [parentNameIn(finalizer), undefined] as const),
  ]);

  for (const [parentName, parent] of subjects) {
    if (only !== undefined && parentName !== only) continue;
    const wantedName = parent && childNameOf(parent);
    const named = wantedName === undefined ? [] : await readNamed(reader, wantedName);
    const others = owned.filter((child) => parentNameOf(child) === parentName && child.metadata.name !== wantedName);
    const assessment = assess(
      { ...settings, parentName, parent, now: Date.now() },
      sitesOf(namespaces, [...named, ...others]),
    );
    yield { ...objectPlanOf(parent, assessment), ...(only !== undefined && relationsOf(assessment)) };
  }
}

function relationsOf({ goal, plans }: Assessment): Pick<ObjectPlan, 'dependsOn' | 'produces'> {
  const selected = plans.filter(({ standing }) => standing !== 'unselected').map(({ site }) => site.name);
  const children = plans.flatMap(({ site }) => ownChildren(goal, site)).map(({ metadata }) => keyOf(metadata));
  const line = (names: string[], kind: string): string[] =>
    names.length === 0 ? [] : [`${counted(names.length, kind)}: ${someOf(names, names.length, 5)}`];
  return { dependsOn: line(selected, 'Namespace'), produces: line(children, CHILDREN.kind) };
}
