import type { Target } from 'evenkeel/engine';
import { describeTarget, keyOf } from 'evenkeel/workflow';

/** The Kubernetes object that a gateway object was made from. */
export type Owner = Required<Target>;

/** `Ingress/shop/store`. Maps, scopes and results name owners this way. */
export function ownerKey(owner: Target): string {
  return `${owner.kind}/${keyOf(owner)}`;
}

export function parseOwner(key: string): Owner {
  const [kind = '', namespace = '', name = ''] = key.split('/');
  return { kind, namespace, name };
}

export function describeOwner(key: string): string {
  return describeTarget(parseOwner(key));
}
