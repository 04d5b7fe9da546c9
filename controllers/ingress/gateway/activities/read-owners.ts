import { Fault, type KubeObject, type Problem } from 'evenkeel';
import { keyOf, type KubeReader, listAll, problemOf, readByKey, targetOf } from 'evenkeel/engine';

import { ownerKey, parseOwner } from '../rules/owner.js';
import { NETWORKING_GROUP } from '../rules/resources.js';
import type { SourceObject } from '../rules/source.js';
import type { Context } from './open.js';
import type { RouteSource } from './source.js';

export interface Owners {
  /** By key. */
  objects: Map<string, SourceObject>;
  /** The kinds for which "not among `objects`" means "does not exist". Only their gateway objects may be changed. */
  sources: RouteSource[];
  /** Why some kind is not among those. */
  unread: Problem[];
  /** The kinds that are installed, and whose list failed. */
  unlisted?: RouteSource[];
}

/** Lists every kind. One that cannot be listed is left out, so that it stops no other, unless none can be. */
export async function listOwners({ kube, sources }: Context): Promise<Owners> {
  const list = async (source: RouteSource) => {
    try {
      const objects = await listAll(kube, source.resource);
      return (await isInstalled(kube, source)) ? { source, objects } : undefined;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      // The API server checks rights first, so it also forbids a list of a kind that is not installed.
      return (await isInstalled(kube, source)) ? error : undefined;
    }
  };
  const results = await Promise.all(sources.map(list));
  const faults = results.filter((result) => result instanceof Fault);
  const listed = results.flatMap((result) => (result instanceof Fault ? [] : (result ?? [])));
  if (faults[0] && listed.length === 0) throw faults[0];
  const objects = listed.flatMap(({ source, objects: all }) => all.map((object) => sourceObject(source, object)));
  return {
    objects: new Map(objects.map((each) => [each.key, each])),
    sources: listed.map(({ source }) => source),
    unread: faults.map(({ report }) => problemOf(report)),
    unlisted: sources.filter((_, index) => results[index] instanceof Fault),
  };
}

/**
 * Whether an object of this kind that was not found has been deleted on its own account. Removing a CRD deletes all of
 * its objects, which is no order to take their routes down. Ask after the read.
 */
export async function isInstalled(kube: KubeReader, { resource }: RouteSource): Promise<boolean> {
  if (resource.group === NETWORKING_GROUP) return true;
  const [isServed, isGoing] = await Promise.all([kube.serves(resource), kube.isBeingUninstalled?.(resource)]);
  return isServed && !isGoing;
}

/** Those of these owners that exist, by key. */
export async function getOwners({ kube, sources }: Context, keys: readonly string[]): Promise<Owners['objects']> {
  const owners = keys.map(parseOwner).filter(({ namespace }) => kube.watched.has(namespace));
  const found = sources.map(async (source) => {
    const refs = owners.filter(({ kind }) => kind === source.kind).map(keyOf);
    return (await readByKey(kube, source.resource, refs)).map((object) => sourceObject(source, object));
  });
  return new Map((await Promise.all(found)).flat().map((each) => [each.key, each]));
}

export function sourceOf({ sources }: Pick<Context, 'sources'>, key: string): RouteSource | undefined {
  const { kind } = parseOwner(key);
  return sources.find((source) => source.kind === kind);
}

function sourceObject(source: RouteSource, object: KubeObject): SourceObject {
  return { key: ownerKey(targetOf(source.kind, object.metadata)), object, ...source.outline(object) };
}
