import type { ObjectRef } from 'evenkeel';

import type { ApisixRoute, HttpRule, StreamRule } from './resources.js';

// The names are the Go controller's. Neither a namespace nor an object can have an underscore in its own.

export function nameOf({ namespace = '', name }: ObjectRef): string {
  return `${namespace}_${name}`;
}

/** `upstreams` has a name for each of the rule's `backends`, and then for each of its `upstreams`. */
export function httpNames(
  { metadata }: ApisixRoute,
  rule: HttpRule,
  index: number,
): { route: string; service: string; upstreams: string[] } {
  const service = `${nameOf(metadata)}_${index}`;
  const upstreams = [
    ...(rule.backends ?? []).map((_, at) => `${service}_${at}`),
    ...(rule.upstreams ?? []).map(({ name = '' }) => nameOf({ namespace: metadata.namespace, name })),
  ];
  return { route: `${nameOf(metadata)}_${rule.name}`, service, upstreams };
}

export function streamName({ metadata }: ApisixRoute, { name, protocol }: StreamRule): string {
  return `${nameOf(metadata)}_${name}_${protocol}`;
}

/** An upstream that is named after an ApisixUpstream is shared, and has no one owner. */
export function routeOfUpstream(upstream: string): ObjectRef | undefined {
  const [, namespace, name] = /^([a-z0-9-]+)_([a-z0-9.-]+)_(?:\d+(?:_\d+)?|.*_(?:TCP|UDP))$/.exec(upstream) ?? [];
  return name === undefined ? undefined : { namespace, name };
}

export function tlsName(tls: ObjectRef): string {
  return `ApisixTls_${nameOf(tls)}`;
}
