import { oldestFirst } from '../collections.js';
import type { Problem } from '../engine/fault.js';
import { unlessEmpty } from '../json.js';
import { keyOf, type ObjectRef } from '../kubernetes/ref.js';
import { APISIX_GROUP, type Ingress, type IngressClass } from './resources.js';

const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';
const DEFAULT_CLASS_ANNOTATION = 'ingressclass.kubernetes.io/is-default-class';
const PROXY_NAMESPACE_ANNOTATION = 'apisix.apache.org/parameters-namespace';

/** Where an Ingress of ours belongs. A class without GatewayProxy parameters leads to no gateway. */
export interface Placement {
  className: string;
  /** The GatewayProxy's `namespace/name`. It need not exist. */
  proxy?: string;
}

/** The IngressClasses that name our controller. */
export class OurClasses {
  readonly #byName: Map<string, IngressClass>;
  readonly #default: IngressClass | undefined;

  constructor(classes: readonly IngressClass[], controllerName: string) {
    const ours = classes.filter(({ spec }) => spec?.controller === controllerName);
    this.#byName = new Map(ours.map((ingressClass) => [ingressClass.metadata.name, ingressClass]));
    this.#default = newest(ours.filter(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] === 'true'));
  }

  /** A name that is not ours never falls back on the default class. */
  named(name: string | undefined): IngressClass | undefined {
    return name ? this.#byName.get(name) : this.#default;
  }

  place(ingress: Ingress): Placement | undefined {
    return this.placeNamed(classNameOf(ingress));
  }

  placeNamed(name: string | undefined): Placement | undefined {
    const ingressClass = this.named(name);
    if (!ingressClass) return undefined;
    const proxy = proxyOf(ingressClass);
    return { className: ingressClass.metadata.name, proxy: proxy && keyOf(proxy) };
  }

  /** Whether some class of ours leads to this GatewayProxy. */
  uses(proxy: string): boolean {
    return [...this.#byName.values()].map(proxyOf).some((ref) => ref && keyOf(ref) === proxy);
  }
}

export function classNameOf({ metadata, spec }: Ingress): string | undefined {
  return unlessEmpty(spec?.ingressClassName) ?? unlessEmpty(metadata.annotations?.[CLASS_ANNOTATION]);
}

export function proxyOf({ metadata, spec }: IngressClass): ObjectRef | undefined {
  const parameters = spec?.parameters;
  if (parameters?.apiGroup !== APISIX_GROUP || parameters.kind !== 'GatewayProxy') return undefined;
  const namespace =
    unlessEmpty(metadata.annotations?.[PROXY_NAMESPACE_ANNOTATION]) ?? unlessEmpty(parameters.namespace);
  return { namespace: namespace ?? 'default', name: parameters.name };
}

/** Why an Ingress of ours has no gateway to go to. */
export function noGateway({ className, proxy }: Placement): Problem {
  if (proxy === undefined) {
    return {
      reason: 'ClassWithoutGateway',
      message: `IngressClass ${className} names no GatewayProxy`,
      fix: `Give it spec.parameters with apiGroup ${APISIX_GROUP}, kind GatewayProxy, and the proxy's name and namespace.`,
    };
  }
  return {
    reason: 'GatewayProxyMissing',
    message: `GatewayProxy ${proxy}, which IngressClass ${className} names, does not exist`,
    fix: `Create GatewayProxy ${proxy}, or correct spec.parameters of the class.`,
  };
}

/** As the API server chooses among default classes: the newest, and of those the first by name. */
function newest(classes: IngressClass[]): IngressClass | undefined {
  const latest = classes.sort(oldestFirst).at(-1)?.metadata.creationTimestamp;
  return classes.find(({ metadata }) => metadata.creationTimestamp === latest);
}
