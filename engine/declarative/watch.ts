import { distinct } from '../../util/collections.js';
import { digestOf } from '../../util/digest.js';
import { GUARD_RECORD } from '../rules/guard-record.js';
import { hasFinalizer, jsonObjectSchema, type KubeObject } from '../rules/kubernetes/object.js';
import { keyOf, parseKey, targetOf } from '../rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../rules/kubernetes/resource.js';
import { Batcher } from '../watcher/batcher.js';
import { causeOf, type WatchContext } from '../watcher/context.js';
import { appliedOf, childSelector, finalizerOf } from './child.js';
import { isServed } from './read.js';
import type { ControllerSpec } from './spec.js';

/** Declares the watches. `onChange` is told of every parent that is woken, and of all once they have been listed. */
export function watchFamilies(
  spec: ControllerSpec,
  context: WatchContext,
  onChange: (parents: string[]) => void,
): void {
  const { kind } = spec.kind;
  const batcher = new Batcher(kind, context);
  const wake = (keys: string[], cause: string, areNew = false): void => {
    const objects = distinct(keys).map(parseKey);
    if (spec.steps) for (const object of objects) context.wake(targetOf(kind, object), cause);
    else batcher.add({ objects, cause, areNew });
    onChange(keys);
  };

  const parents = context.watch({
    resource: spec.kind,
    keep: (parent) =>
      isServed(spec, parent) || hasFinalizer(parent, finalizerOf(spec.name)) ? inputsOf(spec, parent) : undefined,
    onChange: (change) => wake([keyOf(change.ref)], causeOf(kind, change), change.before === undefined),
  });
  const everyParent = (): string[] => [...parents.entries()].map(([key]) => key);
  void context.listed.then(() => onChange(everyParent()));

  /** Only metadata is watched, so no value of a Secret is ever cached. */
  const follow = (resource: Resource, parentsOf?: (object: KubeObject) => string[], labelSelector?: string): void => {
    context.watch({
      resource: metadataOf(resource),
      labelSelector,
      keep: (object) => ({ version: object.metadata.resourceVersion, parents: parentsOf?.(object) ?? [] }),
      onChange(change) {
        const keys = parentsOf ? [change.before, change.after].flatMap((kept) => kept?.parents ?? []) : everyParent();
        wake(
          keys.filter((key) => parents.get(key) !== undefined),
          causeOf(resource.kind, change),
        );
      },
    });
  };
  for (const resource of spec.owns) {
    follow(
      resource,
      (object) => [appliedOf(spec.name, { resource, object })?.parent ?? []].flat(),
      childSelector(spec.name),
    );
  }
  for (const watched of spec.watches ?? []) {
    if ('resource' in watched) follow(watched.resource, (object) => watched.wakes(object).map(keyOf));
    else follow(watched);
  }
}

/** A digest of what a pass reads from a parent. The status and the guard's record are left out, since a pass writes them. */
function inputsOf(spec: ControllerSpec, parent: KubeObject): string {
  const { status, metadata, apiVersion, kind, ...body } = jsonObjectSchema.parse(parent);
  const { labels, annotations: { [GUARD_RECORD]: record, ...annotations } = {}, deletionTimestamp } = parent.metadata;
  return digestOf(
    body,
    labels,
    annotations,
    deletionTimestamp,
    hasFinalizer(parent, finalizerOf(spec.name)),
    spec.status ? undefined : status,
  );
}
