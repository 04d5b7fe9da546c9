import type { ObjectRef } from 'evenkeel';

/** The names are the Go controller's. Neither a namespace nor an Ingress can have an underscore in its own. */
export const INGRESS_NAMING = {
  namePrefix: ({ namespace = '', name }: ObjectRef): string => `${namespace}_${name}_`,
  certificateName: ({ namespace = '', name }: ObjectRef, position: number): string =>
    `Ingress_${namespace}_${name}_${position}`,

  /** A dialect may add an alias before the position, a host to a default backend, and a canary at the end. */
  ownerOfUpstream(upstream: string): ObjectRef | undefined {
    const [, namespace, name] =
      /^([^_]+)_([^_]+)_(?:alias-[\da-f]+_)?(?:\d+-\d+|(?:[\da-f]+_)?default)(?:_canary)?$/.exec(upstream) ?? [];
    return name === undefined ? undefined : { namespace, name };
  },
};
