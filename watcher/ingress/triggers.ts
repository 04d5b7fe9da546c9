import { isDeepStrictEqual } from 'node:util';

import { distinct, indexBy } from '../../rules/collections.js';
import { proxyOf } from '../../rules/ingress/classes.js';
import {
  ENDPOINT_SLICES,
  GATEWAY_PROXIES,
  INGRESS_CLASSES,
  type IngressClass,
  INGRESSES,
  SERVICES,
} from '../../rules/ingress/resources.js';
import { backendKey, MOST_SINGLE_READS, nodesKey, PROXY_KEY, slicesKey } from '../../rules/ingress/scope.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { SECRETS } from '../../rules/kubernetes/core.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import type { CacheChange } from '../engine/cache.js';
import { causeOf, type WatchContext } from '../engine/context.js';
import { Caches, type Listener } from './caches.js';
import { Dispatcher } from './dispatcher.js';
import { type IngressSummary, nameIn, type ProxySummary, type ServiceSummary, type SliceSummary } from './summaries.js';

/** Whom each event concerns. */
export class IngressTriggers implements Listener {
  readonly caches: Caches;
  readonly dispatcher: Dispatcher;

  constructor({ watch, wake }: WatchContext, settings: IngressSettings) {
    this.caches = new Caches(watch, settings, this);
    this.dispatcher = new Dispatcher(wake, (key) => this.caches.proxies.get(key) !== undefined);
  }

  onIngress(change: CacheChange<IngressSummary>): void {
    const { before, after } = change;
    const { classes, proxies } = this.caches;
    const cause = causeOf(INGRESSES.kind, change);
    const placements = [after, before].map((kept) => kept && classes.placeNamed(kept.className));
    const needsOwnRun = (before?.pause ?? '') !== (after?.pause ?? '');
    if (before?.inputs !== after?.inputs || needsOwnRun) {
      const mayCure = before !== undefined;
      this.dispatcher.toIngresses([{ key: keyOf(change.ref), placements, mayCure, needsOwnRun }], cause);
    }
    // One that stands in front of a gateway gives that gateway's Ingresses their addresses.
    const fronted = [...(before?.fronted ?? []), ...(after?.fronted ?? [])];
    for (const proxy of distinct(fronted.flatMap((service) => proxies.lookup('published', nameIn(service))))) {
      const isAlwaysServed = [after, before].every((kept, index) => !kept || placements[index]?.proxy === proxy);
      if (!isAlwaysServed) this.dispatcher.toGateway(proxy, cause);
    }
  }

  /** A class can move any number of Ingresses between any gateways. */
  onClass(change: CacheChange<IngressClass>): void {
    const { classes, ingresses, proxies } = this.caches;
    const cause = causeOf(INGRESS_CLASSES.kind, change);
    const earlier = this.caches.classesBefore(change);
    const changes = [...ingresses.entries()].flatMap(([key, { className }]) => {
      const placements = [classes, earlier].map((each) => each.placeNamed(className));
      return placements.some((placement) => placement?.className === change.ref.name)
        ? [{ key, placements, mayCure: true }]
        : [];
    });
    for (const proxy of [change.before, change.after].flatMap((kept) => (kept && proxyOf(kept)) ?? []).map(keyOf)) {
      const kept = proxies.get(proxy);
      if (kept) this.#toWriters(proxy, kept.addresses, cause);
      else if (changes.length > 0) this.#toEveryGateway(cause);
    }
    this.dispatcher.toIngresses(changes, cause);
  }

  onProxy(change: CacheChange<ProxySummary>): void {
    const { before, after, ref } = change;
    const [key, cause] = [keyOf(ref), causeOf(GATEWAY_PROXIES.kind, change)];
    this.#toWriters(key, [...(before?.addresses ?? []), ...(after?.addresses ?? [])], cause);
    // A proxy that leads to other instances may accept an Ingress that is blocked on a refusal.
    if (isDeepStrictEqual(before?.addresses, after?.addresses)) return;
    const members = this.caches.membersOf(key);
    this.#toIngresses(members, cause);
    // Another gateway may have kept them while their proxy was missing.
    if (!before && members.length > 0) this.#toEveryGateway(cause);
  }

  onSlice(change: CacheChange<SliceSummary>): void {
    const { before, after } = change;
    const { proxies } = this.caches;
    const cause = causeOf(ENDPOINT_SLICES.kind, change);
    const services = distinct([before, after].flatMap((kept) => kept?.service ?? []));
    const differs = (field: 'ready' | 'running'): boolean =>
      services.length > 1 || (before?.[field] ?? '') !== (after?.[field] ?? '');

    const users = differs('ready') ? this.caches.usersOfServices(services) : [];
    for (const [proxy, keys] of indexBy(users, (key) => this.caches.gatewaysHolding(key))) {
      const where = keys.length > MOST_SINGLE_READS ? services.map(backendKey) : keys.map(nodesKey);
      this.dispatcher.toGateway(proxy, cause, [...where, ...this.#sliceKeys(keys)]);
    }
    for (const proxy of differs('running') ? services.flatMap((key) => proxies.lookup('service', key)) : []) {
      if (proxies.get(proxy)?.isStandalone) this.dispatcher.toGateway(proxy, cause);
    }
  }

  onService(change: CacheChange<ServiceSummary>): void {
    const { before, after, ref } = change;
    const { proxies } = this.caches;
    const [key, cause] = [keyOf(ref), causeOf(SERVICES.kind, change)];
    const isEdited = before?.inputs !== after?.inputs;
    const concerned = [
      ...(isEdited ? proxies.lookup('service', key) : []),
      ...(before?.addresses === after?.addresses ? [] : proxies.lookup('published', ref.name)),
    ];
    for (const proxy of distinct(concerned)) this.dispatcher.toGateway(proxy, cause);
    // A missing Service blocks no Ingress, so a new one frees none.
    if (isEdited) this.#toIngresses(this.caches.usersOfServices([key]), cause, before !== undefined);
  }

  onSecret(change: CacheChange<string>): void {
    const [key, cause] = [keyOf(change.ref), causeOf(SECRETS.kind, change)];
    for (const proxy of this.caches.proxies.lookup('secret', key)) this.dispatcher.toGateway(proxy, cause);
    this.#toIngresses(this.caches.usersOfSecret(key), cause);
  }

  /** Any gateway's run keeps the statuses of all policies, including one that reaches no Ingress. */
  onAttachment(ingresses: string[], cause: string): void {
    const isReached = ingresses.some((key) => this.caches.placementOf(key)?.proxy !== undefined);
    if (isReached) this.#toIngresses(ingresses, cause);
    else this.#toEveryGateway(cause);
  }

  #toIngresses(keys: string[], cause: string, mayCure = true): void {
    const changes = distinct(keys).map((key) => ({ key, placements: [this.caches.placementOf(key)], mayCure }));
    this.dispatcher.toIngresses(changes, cause);
  }

  /** A proxy, and those that share an admin address with it: which of them writes may have changed. */
  #toWriters(proxy: string, addresses: string[], cause: string): void {
    const sharing = addresses.flatMap((address) => this.caches.proxies.lookup('address', address));
    for (const key of distinct([proxy, ...sharing])) this.dispatcher.toGateway(key, cause);
  }

  /** Has each look for leftovers, and at the policies' statuses. */
  #toEveryGateway(cause: string): void {
    for (const proxy of this.caches.proxyKeys()) this.dispatcher.toGateway(proxy, cause, [PROXY_KEY]);
  }

  /** A Service that is left out, for having too many slices to name, has them listed instead. */
  #sliceKeys(keys: string[]): string[] {
    const { ingresses, slices } = this.caches;
    return distinct(keys.flatMap((key) => ingresses.get(key)?.services ?? []))
      .slice(0, 20)
      .map((service) => slicesKey(service, slices.lookup('service', service).map(nameIn)))
      .filter((key) => key.length <= 400);
  }
}
