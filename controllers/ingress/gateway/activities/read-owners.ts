import { readByKey } from '../../../../engine/clients/kubernetes/read-by-key.js';
import { listAll } from '../../../../engine/clients/kubernetes/reader.js';
import { Fault, type Problem, problemOf } from '../../../../engine/rules/fault.js';
import { ownerKey, parseOwner } from '../rules/owner.js';
import type { SourceObject } from '../rules/source.js';
import type { KubeObject } from '../../../../engine/rules/kubernetes/object.js';
import { keyOf, targetOf } from '../../../../engine/rules/kubernetes/ref.js';
import type { Context } from './open.js';
import type { RouteSource } from './source.js';

export interface Owners {
  /** By key. */
  objects: Map<string, SourceObject>;
  /** The kinds for which "not among `objects`" means "does not exist". Only their gateway objects may be changed. */
  sources: RouteSource[];
  /** Why some kind is not among those. */
  unread: Problem[];
}

/** Lists every kind. One that cannot be listed is left out, so that it stops no other, unless none can be. */
export async function listOwners({ kube, sources }: Context): Promise<Owners> {
  const owners: Owners = { objects: new Map(), sources: [], unread: [] };
  const faults: Fault[] = [];
  for (const source of sources) {
    try {
      const objects = await listAll(kube, source.resource);
      // A kind whose CRD has been removed lists as empty too.
      if (objects.length === 0 && !(await kube.serves(source.resource))) continue;
      owners.sources.push(source);
      for (const each of objects.map((object) => sourceObject(source, object))) owners.objects.set(each.key, each);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      faults.push(error);
    }
  }
  if (faults[0] && owners.sources.length === 0) throw faults[0];
  return { ...owners, unread: faults.map(({ report }) => problemOf(report)) };
}

/** Those of these owners that exist, by key. */
export async function getOwners({ kube, sources }: Context, keys: readonly string[]): Promise<Owners['objects']> {
  const owners = keys.map(parseOwner);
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
