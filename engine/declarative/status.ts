import { z } from 'zod';

import { compact, isObject, type Json, type JsonObject, ownValue, sameJson } from '../../util/json.js';
import { compareText, quote, someOf } from '../../util/text.js';
import type { Problem } from '../rules/fault.js';
import type { Health } from '../rules/health.js';
import { SECRETS } from '../rules/kubernetes/core.js';
import { isDeleting, jsonObjectSchema, type KubeObject } from '../rules/kubernetes/object.js';
import { keyOf, targetOf } from '../rules/kubernetes/ref.js';
import { apiVersionOf } from '../rules/kubernetes/resource.js';
import { diffFields, type PlannedChange, withoutValues } from '../rules/plan.js';
import { idOf, type OwnedObject } from './child.js';
import { type Family, isServed } from './read.js';
import { type Condition, type ControllerSpec, readsSecrets, type StoredChild } from './spec.js';

const conditionsSchema = z.object({
  status: z.object({
    conditions: z.array(
      z.object({
        type: z.string(),
        status: z.string(),
        reason: z.string().optional(),
        lastTransitionTime: z.string().nullish(),
      }),
    ),
  }),
});

export interface StatusWrite {
  /** A merge patch. */
  patch: JsonObject;
  change: PlannedChange;
}

/** Nothing if the parent has this status already, or the controller writes none. */
export function statusWriteOf(
  spec: ControllerSpec,
  { parent, children }: Family,
  problem: Problem | undefined,
  now: number,
): StatusWrite | undefined {
  if (!spec.status || !isServed(spec, parent)) return undefined;
  const state = { children: inOrder(children), conditions: [readyCondition(parent, problem, now)] };
  const fields = Object.entries(spec.status(parent, state));
  // A merge patch cannot store a null: it removes the field.
  const dropNull = (_key: string, value: unknown): unknown => value ?? undefined;
  const wanted = jsonObjectSchema.parse(JSON.parse(JSON.stringify(Object.fromEntries(fields), dropNull)));
  const { status } = jsonObjectSchema.parse(parent);
  const stored = compact(
    Object.fromEntries(fields.map(([key]) => [key, isObject(status) ? ownValue(status, key) : undefined])),
  );
  if (sameJson(stored, wanted)) return undefined;
  // A status is the author's to fill, and may repeat anything that a child holds.
  const hidesValues = readsSecrets(spec) || spec.owns.some(({ kind }) => kind === SECRETS.kind);
  const differences = diffFields(stored, wanted, undefined, 'status');
  const changed = hidesValues ? withoutValues(differences) : differences;
  const change = {
    action: 'update',
    kind: `${spec.kind.kind} status`,
    name: keyOf(parent.metadata),
    fields: changed,
  } as const;
  return { patch: mergePatch(stored, wanted), change };
}

export function healthOf(spec: ControllerSpec, { parent, children }: Family): Health {
  const unready = children.flatMap((child) => {
    const ready = readyOf(child.object);
    return ready?.status === 'False' ? `${idOf(child)} (${quote(ready.reason ?? 'no reason')})` : [];
  });
  const fix = 'Run "kubectl describe" on the child to see why.';
  const findings = [
    ...(unready.length > 0 ? [{ reason: 'ChildNotReady', message: `not ready: ${someOf(unready)}`, fix }] : []),
    ...((isServed(spec, parent) && !isDeleting(parent) ? spec.health?.(parent, inOrder(children)) : undefined) ?? []),
  ];
  return { target: targetOf(spec.kind.kind, parent.metadata), findings };
}

/** A status that lists the children must not change with the order in which they were read or written. */
function inOrder(children: OwnedObject[]): StoredChild[] {
  return children
    .toSorted((left, right) => compareText(idOf(left), idOf(right)))
    .map(({ resource, object }) => ({ ...object, apiVersion: apiVersionOf(resource), kind: resource.kind }));
}

function readyCondition(parent: KubeObject, problem: Problem | undefined, now: number): Condition {
  const [status, before] = [problem ? 'False' : 'True', readyOf(parent)] as const;
  const since = before?.status === status ? before.lastTransitionTime : undefined;
  return {
    type: 'Ready',
    status,
    reason: problem?.reason ?? 'Converged',
    message: problem?.message ?? 'every child is up to date',
    observedGeneration: parent.metadata.generation,
    lastTransitionTime: since ?? new Date(now).toISOString().replace(/\.\d+Z$/, 'Z'),
  };
}

function readyOf(object: KubeObject) {
  return conditionsSchema.safeParse(object).data?.status.conditions.find(({ type }) => type === 'Ready');
}

function mergePatch(before: JsonObject, after: JsonObject): JsonObject {
  const entries = Object.keys({ ...before, ...after }).map((key): [string, Json] => {
    const [old, value = null] = [ownValue(before, key), ownValue(after, key)];
    return [key, isObject(old) && isObject(value) ? mergePatch(old, value) : value];
  });
  return Object.fromEntries(entries);
}
