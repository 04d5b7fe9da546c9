import type { KubeObject } from '../../../../engine/rules/kubernetes/object.js';
import type { ObjectRef } from '../../../../engine/rules/kubernetes/ref.js';
import type { Resource } from '../../../../engine/rules/kubernetes/resource.js';

/** What can be told of an owner from its own manifest. References are `namespace/name` keys. */
export interface Outline {
  /** Unset for the default class. */
  className?: string;
  /** A digest of all that its translation reads from the manifest. */
  inputs: string;
  /** What it may have to contest with other owners. See `claims.ts`. */
  claims: string[];
  /** The name of each of its routes, with that route's service and upstream. */
  names: string[];
  /** How many certificates it asks for. */
  certificates: number;
  services: string[];
  secrets: string[];
  pluginConfigs: string[];
  /** A digest of the addresses in its status, which the owners behind it may inherit. */
  addresses?: string;
  /** A digest of what it asks for that has no effect, if anything. */
  ignored?: string;
}

/** How the gateway objects of one kind are named, which is how they are found without a list. */
export interface Naming {
  kind: string;
  /** What the names of an owner's routes, services and upstreams begin with. */
  namePrefix(owner: ObjectRef): string;
  /** An upstream's labels name no owner, so its name has to. */
  ownerOfUpstream(name: string): ObjectRef | undefined;
  /** The name that the ID of an owner's certificate is made from. Positions start at 0. */
  certificateName(owner: ObjectRef, position: number): string;
}

/** A kind whose objects ask for routes. Its methods are only ever given objects that were read through `resource`. */
export interface SourceKind<T extends KubeObject = KubeObject> extends Naming {
  resource: Resource<T>;
  outline(object: T): Outline;
}

/** An owner that exists in the cluster. */
export interface SourceObject extends Outline {
  key: string;
  object: KubeObject;
}

/** Says which owners to read, and never what they hold: a pass reads each of them live. */
export interface OwnerIndex {
  /** {@link Outline.inputs} as the index last saw them, or nothing for an owner that it does not have. */
  inputsOf(key: string): string | undefined;
  /** The owners that make this claim, among those that are or may be on this proxy's gateway. */
  claiming(proxy: string, claim: string): string[];
  usersOfServices(services: string[]): string[];
}
