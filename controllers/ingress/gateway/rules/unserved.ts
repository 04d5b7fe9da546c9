import type { Problem, Resource } from 'evenkeel';
import { keyOf, objectSchema, type Target, targetOf } from 'evenkeel/engine';
import { z } from 'zod';

import { distinct, groupBy } from '../../../../util/collections.js';
import { isObject } from '../../../../util/json.js';
import { listOf, text } from '../../../../util/schema-fields.js';
import { compareText, counted, quote, someOf } from '../../../../util/text.js';
import type { AdminAccess } from './admin-access.js';
import { type Holdings, textOf } from './objects.js';
import { APISIX_GROUP } from './resources.js';

// The Go controller also serves the Gateway API and its own Consumer kind. Evenkeel leaves those objects on the gateway
// as they are, so whoever is about to switch the Go controller off needs to hear of them.

const GATEWAY_GROUP = 'gateway.networking.k8s.io';

const referenceSchema = z.looseObject({ group: text, kind: text, name: z.string(), namespace: text });

const gatewayClassSchema = objectSchema.extend({ spec: z.looseObject({ controllerName: text }).optional() });

const gatewaySchema = objectSchema.extend({
  spec: z
    .looseObject({
      gatewayClassName: text,
      infrastructure: z.looseObject({ parametersRef: referenceSchema.optional() }).optional(),
    })
    .optional(),
});

const attachedSchema = objectSchema.extend({
  spec: z.looseObject({ parentRefs: listOf(referenceSchema), gatewayRef: referenceSchema.optional() }).optional(),
});

export type GatewayApiGateway = z.infer<typeof gatewaySchema>;

/** A route or a Consumer, which attaches to a Gateway. */
export type Attached = z.infer<typeof attachedSchema>;

export const GATEWAY_CLASSES: Resource<z.infer<typeof gatewayClassSchema>> = {
  group: GATEWAY_GROUP,
  version: 'v1',
  kind: 'GatewayClass',
  plural: 'gatewayclasses',
  namespaced: false,
  schema: gatewayClassSchema,
};

export const GATEWAYS: Resource<GatewayApiGateway> = {
  group: GATEWAY_GROUP,
  version: 'v1',
  kind: 'Gateway',
  plural: 'gateways',
  namespaced: true,
  schema: gatewaySchema,
};

/** Each kind in the versions that releases of its CRD have served, the newest first. */
export const ATTACHED_KINDS: Resource<Attached>[][] = [
  ...['HTTPRoute', 'GRPCRoute', 'TCPRoute', 'UDPRoute', 'TLSRoute'].map((kind) =>
    ['v1', 'v1alpha2'].map((version) => attachedKind(GATEWAY_GROUP, version, kind)),
  ),
  [attachedKind(APISIX_GROUP, 'v1alpha1', 'Consumer')],
];

function attachedKind(group: string, version: string, kind: string): Resource<Attached> {
  return { group, version, kind, plural: `${kind.toLowerCase()}s`, namespaced: true, schema: attachedSchema };
}

/** The key of the GatewayProxy that a Gateway names, which is always in its own namespace. */
export function proxyOfGateway({ metadata, spec }: GatewayApiGateway): string | undefined {
  const parameters = spec?.infrastructure?.parametersRef;
  const isProxy = parameters?.group === APISIX_GROUP && parameters.kind === 'GatewayProxy';
  return isProxy ? keyOf({ namespace: metadata.namespace, name: parameters.name }) : undefined;
}

/** The keys of the Gateways that an object attaches to. */
export function parentsOf({ metadata, spec }: Attached): string[] {
  return [...(spec?.parentRefs ?? []), ...(spec?.gatewayRef ? [spec.gatewayRef] : [])]
    .filter(({ kind = GATEWAYS.kind }) => kind === GATEWAYS.kind)
    .map(({ name, namespace = metadata.namespace }) => keyOf({ name, namespace }));
}

/** The owners of a gateway's objects that carry our controller name and a kind that we do not serve. */
export function unservedOwnersIn(held: Holdings, controllerName: string, servedKinds: readonly string[]): Target[] {
  const objects = Object.values(held).flatMap((byId) => [...byId.values()]);
  return objects.flatMap(({ labels }) => {
    if (!isObject(labels) || labels['k8s/controller-name'] !== controllerName) return [];
    const kind = textOf(labels['k8s/kind']);
    const ref = { namespace: textOf(labels['k8s/namespace']), name: textOf(labels['k8s/name']) };
    return /^[A-Za-z\d]{1,63}$/.test(kind) && !servedKinds.includes(kind) ? targetOf(kind, ref) : [];
  });
}

/** Says what would freeze without the Go controller. An object may be given more than once. */
export function describeUnserved(
  proxy: string,
  mode: AdminAccess['mode'] | undefined,
  objects: readonly Target[],
): Required<Omit<Problem, 'reason'>> | undefined {
  if (objects.length === 0) return undefined;
  const kinds = [...groupBy(objects, ({ kind }) => kind)].sort(([left], [right]) => compareText(left, right));
  const listed = kinds.map(([kind, some]) => {
    const keys = distinct(some.map(keyOf)).sort(compareText);
    return `${counted(keys.length, kind)} (${someOf(keys.map(quote))})`;
  });
  const has = (pattern: RegExp) => kinds.some(([kind]) => pattern.test(kind));
  const effects = [
    'edits and deletions have no effect',
    has(/Route$/) && 'routes keep pointing at pods that have been replaced',
    has(/^Gateway$/) && "a Gateway's certificates are not renewed",
    has(/^Consumer$/) && 'a revoked credential still logs in',
    mode === 'apisix-standalone' && 'an instance that restarts loses them',
  ];
  return {
    message:
      `GatewayProxy ${proxy} has objects that only APISIX Ingress Controller serves: ${listed.join(', ')}. ` +
      `Evenkeel never changes them, so once that controller is off, ${effects.filter(Boolean).join('; ')}`,
    fix: 'Rewrite them as Ingresses or the Apisix* kinds, or move them to a gateway that stays with that controller.',
  };
}
