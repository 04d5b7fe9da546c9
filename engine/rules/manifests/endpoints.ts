import { z } from 'zod';

import { compact, type JsonObject, sameJson } from '../../../util/json.js';
import { listOf, number, text } from '../../../util/schema-fields.js';
import { jsonObjectSchema, objectSchema } from '../kubernetes/object.js';
import type { Resource } from '../kubernetes/resource.js';
import { type EndpointSlice, SERVICE_NAME_LABEL } from '../kubernetes/service.js';

// Kubernetes rewrites a Service's EndpointSlices when its selector or ports change. Against the old ones, a renamed port
// would read as an outage, and a new target port as no change.

export const SLICE_MANAGER = 'endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io';

const portSchema = z.object({
  name: z.string().default(''),
  port: z.number(),
  targetPort: z.union([z.number(), z.string()]).optional(),
});

const selectionSchema = z.object({
  selector: z.record(z.string(), z.string()).default({}),
  ports: z.array(portSchema).default([]),
  publishNotReadyAddresses: z.boolean().default(false),
});

/** The fields of a Service that decide its EndpointSlices. */
export type Selection = z.infer<typeof selectionSchema>;

const podSchema = objectSchema.extend({
  spec: z.object({ containers: z.array(z.object({ ports: listOf(z.object({ name: text, containerPort: number })) })) }),
  status: z.object({ podIP: text, conditions: listOf(z.object({ type: text, status: text })) }).optional(),
});

export type Pod = z.infer<typeof podSchema>;

export const PODS: Resource<Pod> = {
  group: '',
  version: 'v1',
  kind: 'Pod',
  plural: 'pods',
  namespaced: true,
  schema: podSchema,
};

/** Returns `undefined` for a Service without a selector, whose slices Kubernetes does not manage. */
export function selectionOf(service: JsonObject | undefined): Selection | undefined {
  const selection = selectionSchema.safeParse(service?.spec).data;
  if (!selection || Object.keys(selection.selector).length === 0) return undefined;
  return {
    ...selection,
    ports: selection.ports.map((each) => ({ ...each, targetPort: each.targetPort ?? each.port })),
  };
}

/** Whether the present slices tell too little: other pods are selected, or a port is named that only they can resolve. */
export function needsPods(before: Selection | undefined, after: Selection): boolean {
  const isKnown = (target: unknown): boolean =>
    typeof target === 'number' || (before?.ports.some(({ targetPort }) => targetPort === target) ?? false);
  return (
    !sameJson({ ...before, ports: [] }, { ...after, ports: [] }) ||
    !after.ports.every(({ targetPort }) => isKnown(targetPort))
  );
}

/** A slice with the same pods, and the ports of the edited Service. */
export function withPorts(slice: EndpointSlice, before: Selection | undefined, after: Selection): JsonObject {
  const resolve = (target: string): number | undefined => {
    const old = before?.ports.find(({ targetPort }) => targetPort === target);
    return slice.ports?.find(({ name }) => name === old?.name)?.port ?? undefined;
  };
  return { ...jsonObjectSchema.parse(slice), ports: portsOf(after, resolve) };
}

/** One slice for each pod that has an address, since pods may resolve a port's name differently. */
export function sliceOf(
  service: string,
  selection: Selection,
  { metadata, spec, status }: Pod,
): JsonObject | undefined {
  if (!status?.podIP) return undefined;
  const containerPorts = spec.containers.flatMap(({ ports }) => ports ?? []);
  const serving = status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
  const terminating = metadata.deletionTimestamp !== undefined;
  const ready = selection.publishNotReadyAddresses || (serving && !terminating);
  return {
    metadata: compact({
      namespace: metadata.namespace,
      name: `${service}.${metadata.name}`,
      labels: { [SERVICE_NAME_LABEL]: service },
    }),
    ports: portsOf(selection, (target) => containerPorts.find(({ name }) => name === target)?.containerPort),
    endpoints: [{ addresses: [status.podIP], conditions: { ready, serving, terminating } }],
  };
}

function portsOf({ ports }: Selection, resolve: (target: string) => number | undefined): JsonObject[] {
  return ports.flatMap(({ name, targetPort }) => {
    const port = typeof targetPort === 'string' ? resolve(targetPort) : targetPort;
    return port === undefined ? [] : { name, port };
  });
}
