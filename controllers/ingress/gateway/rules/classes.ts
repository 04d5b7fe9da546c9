import { oldestFirst } from '../../../../engine/rules/collections.js';
import type { Problem } from '../../../../engine/rules/fault.js';
import { unlessEmpty } from '../../../../engine/rules/json.js';
import type { KubeObject } from '../../../../engine/rules/kubernetes/object.js';
import { keyOf, type ObjectRef } from '../../../../engine/rules/kubernetes/ref.js';
import { quote } from '../../../../engine/rules/text.js';
import { APISIX_GROUP, type IngressClass } from './resources.js';
import { CLASS_MISSING } from './verdict.js';

const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';
const DEFAULT_CLASS_ANNOTATION = 'ingressclass.kubernetes.io/is-default-class';
const PROXY_NAMESPACE_ANNOTATION = 'apisix.apache.org/parameters-namespace';

/** An object that names its class as an Ingress does. */
interface Classed extends KubeObject {
  spec?: { ingressClassName?: string };
}

/** Where an owner of ours belongs. A class without GatewayProxy parameters leads to no gateway. */
export interface Placement {
  className: string;
  /** The GatewayProxy's `namespace/name`. It need not exist. */
  proxy?: string;
}

/** The IngressClasses that name our controller. */
export class OurClasses {
  readonly #byName: Map<string, IngressClass>;
  readonly #default: IngressClass | undefined;

  /** @param all Other controllers' classes too, which tell an owner that has left from one whose class is missing. */
  constructor(
    readonly all: readonly IngressClass[],
    controllerName: string,
  ) {
    const ours = all.filter(({ spec }) => spec?.controller === controllerName);
    this.#byName = new Map(ours.map((ingressClass) => [ingressClass.metadata.name, ingressClass]));
    this.#default = newest(ours.filter(isDefault));
  }

  /** A name that is not ours never falls back on the default class. */
  named(name: string | undefined): IngressClass | undefined {
    return name ? this.#byName.get(name) : this.#default;
  }

  place(object: Classed): Placement | undefined {
    return this.placeNamed(classNameOf(object));
  }

  placeNamed(name: string | undefined): Placement | undefined {
    const ingressClass = this.named(name);
    if (!ingressClass) return undefined;
    const proxy = proxyOf(ingressClass);
    return { className: ingressClass.metadata.name, proxy: proxy && keyOf(proxy) };
  }

  /** Whether this class, or with no name the default one, exists and is another controller's. */
  isForeign(name: string | undefined): boolean {
    return !this.named(name) && this.all.some((each) => (name ? each.metadata.name === name : isDefault(each)));
  }

  /** For an owner whose class is not another controller's, and leads to no GatewayProxy that exists. */
  whyNoGateway(name: string | undefined): Problem {
    const placement = this.placeNamed(name);
    if (placement) return noGateway(placement);
    return {
      reason: CLASS_MISSING,
      message: name ? `IngressClass ${quote(name)} does not exist` : 'no IngressClass is the default',
      fix: 'Restore the class, or name one that exists. The routes stay until then, or until their deletion is approved.',
    };
  }

  /** Whether some class of ours leads to this GatewayProxy. */
  uses(proxy: string): boolean {
    return [...this.#byName.values()].map(proxyOf).some((ref) => ref && keyOf(ref) === proxy);
  }
}

export function classNameOf({ metadata, spec }: Classed): string | undefined {
  return unlessEmpty(spec?.ingressClassName) ?? unlessEmpty(metadata.annotations?.[CLASS_ANNOTATION]);
}

export function proxyOf({ metadata, spec }: IngressClass): ObjectRef | undefined {
  const parameters = spec?.parameters;
  if (parameters?.apiGroup !== APISIX_GROUP || parameters.kind !== 'GatewayProxy') return undefined;
  const namespace =
    unlessEmpty(metadata.annotations?.[PROXY_NAMESPACE_ANNOTATION]) ?? unlessEmpty(parameters.namespace);
  return { namespace: namespace ?? 'default', name: parameters.name };
}

/** Why an owner of ours has no gateway to go to. */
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

function isDefault({ metadata }: IngressClass): boolean {
  return metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] === 'true';
}

/** As the API server chooses among default classes: the newest, and of those the first by name. */
function newest(classes: IngressClass[]): IngressClass | undefined {
  const latest = classes.sort(oldestFirst).at(-1)?.metadata.creationTimestamp;
  return classes.find(({ metadata }) => metadata.creationTimestamp === latest);
}
