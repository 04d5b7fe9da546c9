import { distinct } from '../../rules/collections.js';
import { OurClasses, type Placement } from '../../rules/ingress/classes.js';
import { pluginSecretsOf, targetedIngresses, targetedServices } from '../../rules/ingress/references.js';
import {
  ENDPOINT_SLICES,
  GATEWAY_PROXIES,
  INGRESS_CLASSES,
  type IngressClass,
  INGRESSES,
  PLUGIN_CONFIGS,
  ROUTE_POLICIES,
  SERVICES,
  TRAFFIC_POLICIES,
} from '../../rules/ingress/resources.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { SECRETS } from '../../rules/kubernetes/core.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import type { Cache, CacheChange } from '../engine/cache.js';
import { causeOf, type WatchContext } from '../engine/context.js';
import {
  type IngressSummary,
  type ProxySummary,
  type ServiceSummary,
  type SliceSummary,
  summarizeIngress,
  summarizeProxy,
  summarizeService,
  summarizeSlice,
} from './summaries.js';

export interface Listener {
  onIngress(change: CacheChange<IngressSummary>): void;
  onClass(change: CacheChange<IngressClass>): void;
  onProxy(change: CacheChange<ProxySummary>): void;
  onSlice(change: CacheChange<SliceSummary>): void;
  onService(change: CacheChange<ServiceSummary>): void;
  onSecret(change: CacheChange<string>): void;
  /** A policy or a plugin config has changed, and reaches these Ingresses now or did before. */
  onAttachment(ingresses: string[], cause: string): void;
}

/** What the controller watches, and who refers to what. Keys are `namespace/name`. */
export class Caches {
  readonly ingresses: Cache<IngressSummary, 'service' | 'secret' | 'pluginConfig'>;
  readonly proxies: Cache<ProxySummary, 'secret' | 'service' | 'published' | 'address'>;
  readonly slices: Cache<SliceSummary, 'service'>;
  readonly #classes: Cache<IngressClass>;
  readonly #pluginConfigs: Cache<{ secrets: string[] }, 'secret'>;
  #ourClasses: OurClasses | undefined;

  constructor(
    watch: WatchContext['watch'],
    private readonly settings: IngressSettings,
    listener: Listener,
  ) {
    this.ingresses = watch({
      resource: INGRESSES,
      keep: summarizeIngress,
      indexes: {
        service: (kept) => kept.services,
        secret: (kept) => kept.secrets,
        pluginConfig: (kept) => kept.pluginConfigs,
      },
      onChange: (change) => listener.onIngress(change),
    });
    this.#classes = watch({
      resource: INGRESS_CLASSES,
      keep: ({ metadata: { name, annotations, creationTimestamp }, spec }): IngressClass | undefined =>
        spec?.controller === settings.controllerName
          ? { metadata: { name, annotations, creationTimestamp }, spec }
          : undefined,
      onChange: (change) => {
        this.#ourClasses = undefined;
        listener.onClass(change);
      },
    });
    this.proxies = watch({
      resource: GATEWAY_PROXIES,
      keep: (proxy) => summarizeProxy(proxy, settings),
      indexes: {
        secret: (kept) => kept.secrets,
        service: (kept) => kept.services,
        published: (kept) => kept.published,
        address: (kept) => kept.addresses,
      },
      onChange: (change) => listener.onProxy(change),
    });
    this.slices = watch({
      resource: ENDPOINT_SLICES,
      keep: summarizeSlice,
      indexes: { service: (kept) => [kept.service] },
      onChange: (change) => listener.onSlice(change),
    });
    watch({ resource: SERVICES, keep: summarizeService, onChange: (change) => listener.onService(change) });
    watch({
      resource: metadataOf(SECRETS),
      keep: ({ metadata }) => metadata.resourceVersion,
      onChange: (change) => listener.onSecret(change),
    });
    this.#pluginConfigs = watch({
      resource: PLUGIN_CONFIGS,
      keep: (config) => ({ generation: config.metadata.generation, secrets: pluginSecretsOf(config) }),
      indexes: { secret: (kept) => kept.secrets },
      onChange: (change) =>
        listener.onAttachment(
          this.ingresses.lookup('pluginConfig', keyOf(change.ref)),
          causeOf(PLUGIN_CONFIGS.kind, change),
        ),
    });
    watch({
      resource: ROUTE_POLICIES,
      keep: (policy) => ({ generation: policy.metadata.generation, targets: targetedIngresses(policy) }),
      onChange: (change) => listener.onAttachment(targetsOf(change), causeOf(ROUTE_POLICIES.kind, change)),
    });
    watch({
      resource: TRAFFIC_POLICIES,
      keep: (policy) => ({ generation: policy.metadata.generation, targets: targetedServices(policy) }),
      onChange: (change) =>
        listener.onAttachment(this.usersOfServices(targetsOf(change)), causeOf(TRAFFIC_POLICIES.kind, change)),
    });
  }

  get classes(): OurClasses {
    return (this.#ourClasses ??= this.#classesAmong([...this.#classes.entries()].map(([, kept]) => kept)));
  }

  /** The classes as they were until this change. */
  classesBefore({ ref, before }: CacheChange<IngressClass>): OurClasses {
    const others = [...this.#classes.entries()].flatMap(([name, kept]) => (name === ref.name ? [] : kept));
    return this.#classesAmong(before ? [...others, before] : others);
  }

  proxyKeys(): string[] {
    return [...this.proxies.entries()].map(([key]) => key);
  }

  /** The standalone proxies that a class of ours uses. */
  standalones(): string[] {
    return this.proxyKeys().filter((key) => this.proxies.get(key)?.isStandalone && this.classes.uses(key));
  }

  placementOf(ingress: string): Placement | undefined {
    const kept = this.ingresses.get(ingress);
    return kept && this.classes.placeNamed(kept.className);
  }

  membersOf(proxy: string): string[] {
    return [...this.ingresses.entries()].flatMap(([key]) => (this.placementOf(key)?.proxy === proxy ? key : []));
  }

  /** An Ingress whose GatewayProxy is missing stays wherever it was. */
  gatewaysHolding(ingress: string): string[] {
    const proxy = this.placementOf(ingress)?.proxy;
    if (proxy === undefined) return [];
    return this.proxies.get(proxy) ? [proxy] : this.proxyKeys();
  }

  usersOfServices(services: string[]): string[] {
    return distinct(services.flatMap((service) => this.ingresses.lookup('service', service)));
  }

  usersOfSecret(secret: string): string[] {
    const viaPlugins = this.#pluginConfigs
      .lookup('secret', secret)
      .flatMap((config) => this.ingresses.lookup('pluginConfig', config));
    return distinct([...this.ingresses.lookup('secret', secret), ...viaPlugins]);
  }

  #classesAmong(classes: IngressClass[]): OurClasses {
    return new OurClasses(classes, this.settings.controllerName);
  }
}

function targetsOf({ before, after }: CacheChange<{ targets: string[] }>): string[] {
  return [...(before?.targets ?? []), ...(after?.targets ?? [])];
}
