import pMap from 'p-map';

import type { KubeReader } from '../../../engine/clients/kubernetes/reader.js';
import { distinct } from '../../../engine/rules/collections.js';
import { parentNameOf } from '../rules/child.js';
import { compactor } from '../rules/compaction.js';
import type { Goal } from '../rules/goal.js';
import type { Site } from '../rules/namespace-plan.js';
import { type Child, CHILDREN } from '../rules/resources.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import type { KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { metadataOf } from '../../../engine/rules/kubernetes/resource.js';
import { compareText } from '../../../engine/rules/text.js';

/** How much of the cluster a pass reads. */
export interface View {
  /** Unset means all. These are read one by one, each with the ExternalSecret of the wanted name. */
  namespaces?: string[];
  /** Also look for children of other names, which takes a list of all ExternalSecrets' metadata. */
  anyName?: boolean;
}

/** The namespaces in view, sorted by name. */
export async function readSites(reader: KubeReader, goal: Goal, view: View, concurrency: number): Promise<Site[]> {
  const wantedName = goal.kind === 'serve' ? goal.template.name : undefined;
  if (view.namespaces) {
    const compact = compactor();
    const read = async (name: string): Promise<Site> => {
      const site = await readSite(reader, name, wantedName === undefined ? [] : [wantedName]);
      return { ...site, externalSecrets: site.externalSecrets.map(compact) };
    };
    return pMap(view.namespaces.toSorted(compareText), read, { concurrency });
  }
  const needsOthers = goal.kind === 'clear' || (goal.kind === 'serve' && view.anyName);
  const [all, named, owned] = await Promise.all([
    readNamespaces(reader),
    wantedName === undefined ? [] : readNamed(reader, wantedName),
    needsOthers ? readOwned(reader, goal) : [],
  ]);
  return sitesOf(all, [...named, ...owned.filter(({ metadata }) => metadata.name !== wantedName)]);
}

/** Reads a namespace afresh, with the wanted ExternalSecret and those that were seen there before. */
export function rereadSite(reader: KubeReader, goal: Goal, { name, externalSecrets }: Site): Promise<Site> {
  const seen = externalSecrets.map(({ metadata }) => metadata.name);
  return readSite(reader, name, distinct(goal.kind === 'serve' ? [goal.template.name, ...seen] : seen));
}

/** A list of the namespace's ExternalSecrets would make every parent read every other's child. */
async function readSite(reader: KubeReader, name: string, childNames: string[]): Promise<Site> {
  const [namespace, children] = await Promise.all([
    reader.get(NAMESPACES, { name }),
    Promise.all(childNames.map((childName) => reader.get(CHILDREN, { namespace: name, name: childName }))),
  ]);
  return { name, namespace, externalSecrets: children.filter((child) => child !== undefined) };
}

export async function readNamespaces(reader: KubeReader): Promise<KubeObject[]> {
  const namespaces: KubeObject[] = [];
  for await (const page of reader.pages(NAMESPACES)) namespaces.push(...page.map(slimmed));
  return namespaces;
}

/** Every ExternalSecret of one name, whoever owns it. */
export async function readNamed(reader: KubeReader, name: string): Promise<Child[]> {
  const compact = compactor();
  const named: Child[] = [];
  for await (const page of reader.pages(CHILDREN, { name })) named.push(...page.map(compact));
  return named;
}

/** The metadata of every ExternalSecret that has a parent, or that has the goal's. */
export async function readOwned(reader: KubeReader, goal?: Goal): Promise<Child[]> {
  const owned: Child[] = [];
  for await (const page of reader.pages(metadataOf(CHILDREN))) {
    const isWanted = (parent: string | undefined): boolean =>
      parent !== undefined && parent === (goal?.parentName ?? parent);
    owned.push(...page.filter((child) => isWanted(parentNameOf(child))).map(slimmed));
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

/** Leaves out the bulk of an object's metadata, since thousands of these are held at once. */
function slimmed({ metadata: { managedFields, annotations, ...metadata } }: KubeObject): KubeObject {
  return { metadata };
}
