import pMap from 'p-map';

import { type KubeReader, listAll } from '../../clients/kubernetes/reader.js';
import { parentNameOf } from '../../rules/external-secrets/child.js';
import type { Goal } from '../../rules/external-secrets/goal.js';
import type { Site } from '../../rules/external-secrets/namespace-plan.js';
import { type Child, CHILDREN } from '../../rules/external-secrets/resources.js';
import { NAMESPACES } from '../../rules/kubernetes/core.js';
import type { KubeObject } from '../../rules/kubernetes/object.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import { compareText } from '../../rules/text.js';

/** How much of the cluster a pass reads. */
export interface View {
  /** Unset means all. These are read one by one, with their ExternalSecrets of every name. */
  namespaces?: string[];
  /** Also look for children of other names, which takes a list of all ExternalSecrets' metadata. */
  anyName?: boolean;
}

/** The namespaces in view, sorted by name. */
export async function readSites(reader: KubeReader, goal: Goal, { namespaces, anyName }: View): Promise<Site[]> {
  if (namespaces) {
    return pMap(namespaces.toSorted(compareText), (name) => readSite(reader, goal, name), { concurrency: 16 });
  }
  const wantedName = goal.kind === 'serve' ? goal.template.name : undefined;
  const needsOthers = goal.kind === 'clear' || (goal.kind === 'serve' && anyName);
  const [all, named, owned] = await Promise.all([
    readNamespaces(reader),
    wantedName === undefined ? [] : listAll(reader, CHILDREN, { name: wantedName }),
    needsOthers ? readOwned(reader, goal) : [],
  ]);
  return sitesOf(all, [...named, ...owned.filter(({ metadata }) => metadata.name !== wantedName)]);
}

export async function readSite(reader: KubeReader, goal: Goal, name: string): Promise<Site> {
  const needsChildren = goal.kind === 'serve' || goal.kind === 'clear';
  const [namespace, externalSecrets] = await Promise.all([
    reader.get(NAMESPACES, { name }),
    needsChildren ? listAll(reader, CHILDREN, { namespace: name }) : [],
  ]);
  return { name, namespace, externalSecrets };
}

export async function readNamespaces(reader: KubeReader): Promise<KubeObject[]> {
  const namespaces: KubeObject[] = [];
  for await (const page of reader.pages(NAMESPACES)) namespaces.push(...page.map(withoutManagedFields));
  return namespaces;
}

/** The metadata of every ExternalSecret that has a parent, or that has the goal's. */
export async function readOwned(reader: KubeReader, goal?: Goal): Promise<Child[]> {
  const owned: Child[] = [];
  for await (const page of reader.pages(metadataOf(CHILDREN))) {
    const isWanted = (parent: string | undefined): boolean =>
      parent !== undefined && parent === (goal?.parentName ?? parent);
    owned.push(...page.filter((child) => isWanted(parentNameOf(child))).map(withoutManagedFields));
  }
  return owned;
}

export function sitesOf(namespaces: KubeObject[], externalSecrets: Child[]): Site[] {
  const sites = new Map<string | undefined, Site>(
    namespaces.map((namespace) => [
      namespace.metadata.name,
      { name: namespace.metadata.name, namespace, externalSecrets: [] },
    ]),
  );
  // A namespace newer than the list has a wake of its own coming.
  for (const child of externalSecrets) sites.get(child.metadata.namespace)?.externalSecrets.push(child);
  return [...sites.values()].sort((left, right) => compareText(left.name, right.name));
}

/** They are most of an object's metadata, and thousands of these are held at once. */
function withoutManagedFields({ metadata: { managedFields, ...metadata } }: KubeObject): KubeObject {
  return { metadata };
}
