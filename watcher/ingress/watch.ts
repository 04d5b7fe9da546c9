import { OurClasses, proxyOf } from '../../rules/ingress/classes.js';
import { distinct, indexBy } from '../../rules/ingress/collections.js';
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
import { behindKey, nodesKey, PROXY_KEY, slicesKey } from '../../rules/ingress/scope.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { SECRETS } from '../../rules/kubernetes/core.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import type { Cache, CacheChange } from '../engine/cache.js';
import { causeOf, type WatchContext } from '../engine/context.js';
import { Dispatcher } from './dispatcher.js';
import { probeStandalones } from './standalone-probe.js';
import {
  type IngressSummary,
  nameIn,
  type ProxySummary,
  type SliceSummary,
  summarizeIngress,
  summarizeProxy,
  summarizeService,
  summarizeSlice,
} from './summaries.js';

export function watchIngresses(context: WatchContext, settings: IngressSettings): void {
  const watcher = new IngressWatcher(context, settings);
  void context.listed.then(() =>
    probeStandalones(context, settings, {
      proxies: () => watcher.standalones(),
      onBlank: (proxy, address) =>
        watcher.dispatcher.toGateway(proxy, `the instance at ${address} is empty`, [behindKey(address)]),
    }),
  );
}

/** Who refers to what, and so whom each event concerns. */
class IngressWatcher {
  readonly dispatcher: Dispatcher;
  readonly #ingresses: Cache<IngressSummary, 'service' | 'secret' | 'pluginConfig'>;
  readonly #classes: Cache<IngressClass>;
  readonly #proxies: Cache<ProxySummary, 'secret' | 'service' | 'published' | 'address'>;
  readonly #pluginConfigs: Cache<{ secrets: string[] }, 'secret'>;
  readonly #slices: Cache<SliceSummary, 'service'>;
  #ourClasses: OurClasses | undefined;

  constructor(
    { watch, wake }: WatchContext,
    private readonly settings: IngressSettings,
  ) {
    this.dispatcher = new Dispatcher(wake, (key) => this.#proxies.get(key) !== undefined);
    this.#ingresses = watch({
      resource: INGRESSES,
      keep: summarizeIngress,
      indexes: {
        service: (kept) => kept.services,
        secret: (kept) => kept.secrets,
        pluginConfig: (kept) => kept.pluginConfigs,
      },
      onChange: (change) => this.#onIngress(change),
    });
    this.#classes = watch({
      resource: INGRESS_CLASSES,
      keep: ({ metadata: { name, annotations, creationTimestamp }, spec }): IngressClass | undefined =>
        spec?.controller === settings.controllerName
          ? { metadata: { name, annotations, creationTimestamp }, spec }
          : undefined,
      onChange: (change) => this.#onClass(change),
    });
    this.#proxies = watch({
      resource: GATEWAY_PROXIES,
      keep: (proxy) => summarizeProxy(proxy, settings),
      indexes: {
        secret: (kept) => kept.secrets,
        service: (kept) => kept.services,
        published: (kept) => kept.published,
        address: (kept) => kept.addresses,
      },
      onChange: (change) => this.#onProxy(change),
    });
    this.#slices = watch({
      resource: ENDPOINT_SLICES,
      keep: summarizeSlice,
      indexes: { service: (kept) => [kept.service] },
      onChange: (change) => this.#onSlice(change),
    });
    watch({ resource: SERVICES, keep: summarizeService, onChange: (change) => this.#onService(change) });
    watch({
      resource: metadataOf(SECRETS),
      keep: ({ metadata }) => metadata.resourceVersion,
      onChange: (change) => this.#onSecret(change),
    });
    this.#pluginConfigs = watch({
      resource: PLUGIN_CONFIGS,
      keep: (config) => ({ generation: config.metadata.generation, secrets: pluginSecretsOf(config) }),
      indexes: { secret: (kept) => kept.secrets },
      onChange: (change) =>
        this.#onAttachment(
          this.#ingresses.lookup('pluginConfig', keyOf(change.ref)),
          causeOf(PLUGIN_CONFIGS.kind, change),
        ),
    });
    watch({
      resource: ROUTE_POLICIES,
      keep: (policy) => ({ generation: policy.metadata.generation, targets: targetedIngresses(policy) }),
      onChange: (change) => this.#onAttachment(targetsOf(change), causeOf(ROUTE_POLICIES.kind, change)),
    });
    watch({
      resource: TRAFFIC_POLICIES,
      keep: (policy) => ({ generation: policy.metadata.generation, targets: targetedServices(policy) }),
      onChange: (change) =>
        this.#onAttachment(this.#usersOf(targetsOf(change)), causeOf(TRAFFIC_POLICIES.kind, change)),
    });
  }

  /** The standalone proxies that a class of ours uses. */
  standalones(): string[] {
    return [...this.#proxies.entries()].flatMap(([key, { isStandalone }]) =>
      isStandalone && this.#ours().uses(key) ? key : [],
    );
  }

  #onIngress(change: CacheChange<IngressSummary>): void {
    const { before, after } = change;
    const cause = causeOf(INGRESSES.kind, change);
    const placements = [after, before].map((kept) => kept && this.#ours().placeNamed(kept.className));
    const needsOwnRun = (before?.pause ?? '') !== (after?.pause ?? '');
    if (before?.inputs !== after?.inputs || needsOwnRun) {
      this.dispatcher.toIngresses(
        [{ key: keyOf(change.ref), placements, mayCure: before !== undefined, needsOwnRun }],
        cause,
      );
    }
    // One that stands in front of a gateway gives that gateway's Ingresses their addresses.
    const fronted = [...(before?.fronted ?? []), ...(after?.fronted ?? [])];
    for (const proxy of distinct(fronted.flatMap((service) => this.#proxies.lookup('published', nameIn(service))))) {
      const isAlwaysServed = [after, before].every((kept, index) => !kept || placements[index]?.proxy === proxy);
      if (!isAlwaysServed) this.dispatcher.toGateway(proxy, cause);
    }
  }

  /** A class can move any number of Ingresses between any gateways. */
  #onClass(change: CacheChange<IngressClass>): void {
    const cause = causeOf(INGRESS_CLASSES.kind, change);
    this.#ourClasses = undefined;
    const others = [...this.#classes.entries()].flatMap(([name, kept]) => (name === change.ref.name ? [] : kept));
    const earlier = new OurClasses(
      [...others, ...(change.before ? [change.before] : [])],
      this.settings.controllerName,
    );
    const changes = [...this.#ingresses.entries()].flatMap(([key, { className }]) => {
      const placements = [this.#ours(), earlier].map((classes) => classes.placeNamed(className));
      return placements.some((placement) => placement?.className === change.ref.name)
        ? [{ key, placements, mayCure: true }]
        : [];
    });
    for (const proxy of [change.before, change.after].flatMap((kept) => (kept && proxyOf(kept)) ?? []).map(keyOf)) {
      const kept = this.#proxies.get(proxy);
      if (kept) this.#toWriters(proxy, kept.addresses, cause);
      else if (changes.length > 0) this.#toEveryGateway(cause);
    }
    this.dispatcher.toIngresses(changes, cause);
  }

  #onProxy(change: CacheChange<ProxySummary>): void {
    const [key, cause] = [keyOf(change.ref), causeOf(GATEWAY_PROXIES.kind, change)];
    this.#toWriters(
      key,
      [change.before, change.after].flatMap((kept) => kept?.addresses ?? []),
      cause,
    );
    if (change.before && change.after) return;
    const members = [...this.#ingresses.entries()].filter(
      ([, { className }]) => this.#ours().placeNamed(className)?.proxy === key,
    );
    this.#toIngresses(
      members.map(([member]) => member),
      cause,
    );
    // Another gateway may have kept them while their proxy was missing.
    if (change.after && members.length > 0) this.#toEveryGateway(cause);
  }

  #onSlice(change: CacheChange<SliceSummary>): void {
    const { before, after } = change;
    const cause = causeOf(ENDPOINT_SLICES.kind, change);
    const services = distinct([before, after].flatMap((kept) => kept?.service ?? []));
    const differs = (field: 'ready' | 'running') =>
      services.length > 1 || (before?.[field] ?? '') !== (after?.[field] ?? '');
    if (differs('ready')) {
      for (const [proxy, keys] of indexBy(this.#usersOf(services), (key) => this.#gatewaysHolding(key))) {
        this.dispatcher.toGateway(proxy, cause, [...keys.map(nodesKey), ...this.#sliceKeys(keys)]);
      }
    }
    for (const proxy of differs('running') ? services.flatMap((key) => this.#proxies.lookup('service', key)) : []) {
      if (this.#proxies.get(proxy)?.isStandalone) this.dispatcher.toGateway(proxy, cause);
    }
  }

  #onService(change: CacheChange<{ inputs: string; addresses: string }>): void {
    const { before, after, ref } = change;
    const [key, cause] = [keyOf(ref), causeOf(SERVICES.kind, change)];
    const isEdited = before?.inputs !== after?.inputs;
    const proxies = [
      ...(isEdited ? this.#proxies.lookup('service', key) : []),
      ...(before?.addresses === after?.addresses ? [] : this.#proxies.lookup('published', ref.name)),
    ];
    for (const proxy of distinct(proxies)) this.dispatcher.toGateway(proxy, cause);
    // A missing Service blocks no Ingress, so a new one frees none.
    if (isEdited) this.#toIngresses(this.#usersOf([key]), cause, before !== undefined);
  }

  #onSecret(change: CacheChange<string>): void {
    const [key, cause] = [keyOf(change.ref), causeOf(SECRETS.kind, change)];
    for (const proxy of this.#proxies.lookup('secret', key)) this.dispatcher.toGateway(proxy, cause);
    const viaPlugins = this.#pluginConfigs
      .lookup('secret', key)
      .flatMap((config) => this.#ingresses.lookup('pluginConfig', config));
    this.#toIngresses([...this.#ingresses.lookup('secret', key), ...viaPlugins], cause);
  }

  /** Any gateway's run keeps the statuses of all policies, including one that reaches no Ingress. */
  #onAttachment(ingresses: string[], cause: string): void {
    const isReached = ingresses.some((key) => this.#placementOf(key)?.proxy !== undefined);
    if (isReached) this.#toIngresses(ingresses, cause);
    else this.#toEveryGateway(cause);
  }

  #toIngresses(keys: string[], cause: string, mayCure = true): void {
    this.dispatcher.toIngresses(
      distinct(keys).map((key) => ({ key, placements: [this.#placementOf(key)], mayCure })),
      cause,
    );
  }

  /** A proxy, and those that share an admin address with it: which of them writes may have changed. */
  #toWriters(proxy: string, addresses: string[], cause: string): void {
    const sharing = addresses.flatMap((address) => this.#proxies.lookup('address', address));
    for (const key of distinct([proxy, ...sharing])) this.dispatcher.toGateway(key, cause);
  }

  /** Has each look for leftovers, and at the policies' statuses. */
  #toEveryGateway(cause: string): void {
    for (const [proxy] of this.#proxies.entries()) this.dispatcher.toGateway(proxy, cause, [PROXY_KEY]);
  }

  /** An Ingress whose GatewayProxy is missing stays wherever it was. */
  #gatewaysHolding(ingress: string): string[] {
    const proxy = this.#placementOf(ingress)?.proxy;
    if (proxy === undefined) return [];
    return this.#proxies.get(proxy) ? [proxy] : [...this.#proxies.entries()].map(([key]) => key);
  }

  /** A Service that is left out, for having too many slices to name, has them listed instead. */
  #sliceKeys(ingresses: string[]): string[] {
    const services = distinct(ingresses.flatMap((key) => this.#ingresses.get(key)?.services ?? []));
    return services
      .slice(0, 20)
      .map((service) => slicesKey(service, this.#slices.lookup('service', service).map(nameIn)))
      .filter((key) => key.length <= 400);
  }

  #usersOf(services: string[]): string[] {
    return distinct(services.flatMap((service) => this.#ingresses.lookup('service', service)));
  }

  #placementOf(ingress: string) {
    const kept = this.#ingresses.get(ingress);
    return kept && this.#ours().placeNamed(kept.className);
  }

  #ours(): OurClasses {
    const listed = () => [...this.#classes.entries()].map(([, kept]) => kept);
    return (this.#ourClasses ??= new OurClasses(listed(), this.settings.controllerName));
  }
}

/** Those it reaches now, and those it reached before. */
function targetsOf({ before, after }: CacheChange<{ targets: string[] }>): string[] {
  return [...(before?.targets ?? []), ...(after?.targets ?? [])];
}
