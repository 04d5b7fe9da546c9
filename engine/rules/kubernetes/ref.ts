/** Names one object of a known kind. Every object's `metadata` is one. */
export interface ObjectRef {
  name: string;
  namespace?: string;
}

/** Names one object of any kind. */
export interface Target extends ObjectRef {
  kind: string;
}

/** Just the name and namespace, so that the rest of an object's metadata does not travel with them. */
export function refOf({ name, namespace }: ObjectRef): ObjectRef {
  return namespace ? { name, namespace } : { name };
}

export function targetOf(kind: string, ref: ObjectRef): Target {
  return { kind, ...refOf(ref) };
}

export function targetsOf({ kind }: { kind: string }, objects: readonly { metadata: ObjectRef }[]): Target[] {
  return objects.map(({ metadata }) => targetOf(kind, metadata));
}

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export function keyOf({ name, namespace }: ObjectRef): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): ObjectRef {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** `Ingress shop/store`, as messages name an object. */
export function describeTarget(target: Target): string {
  return `${target.kind} ${keyOf(target)}`;
}
