import { causeOf, ENDPOINT_SLICES, keyOf, SERVICES, type WatchContext } from 'evenkeel/engine';

import { distinct } from '../../../util/collections.js';
import type { Caches } from './caches.js';
import { servicesChangedIn } from './summaries.js';

/** One gateway's endpoint loop, as far as events concern it. */
interface Loop {
  endpointsChanged(services: string[], cause: string): void;
  ownerEdited(owner: string, earlierServices: string[]): void;
  refresh(owners: string[], cause: string): void;
  monitor: { checkSoon(): void; probeSoon(): void };
}

interface Loops {
  get(proxy: string): Loop | undefined;
  all(): Loop[];
  keep(proxies: string[], isNeeded: (proxy: string) => boolean): void;
}

/** Tells the endpoint loops of the events that bear on a route's nodes. None of it passes through Temporal. */
export function triggerEndpointLoops(context: Pick<WatchContext, 'onResync'>, caches: Caches, loops: Loops): void {
  /** The proxy that each class of ours last led to. A class and its proxy are often deleted together. */
  const lastProxies = new Map<string | undefined, string>();
  const classNames = () => distinct(caches.owners().map(([, { className }]) => className));
  const isStrandedOn = (proxy: string, className: string | undefined): boolean =>
    lastProxies.get(className) === proxy &&
    !caches.classes.isForeign(className) &&
    !caches.proxies.get(caches.classes.placeNamed(className)?.proxy ?? '');
  const isNeeded = (proxy: string): boolean =>
    caches.classes.uses(proxy) || classNames().some((className) => isStrandedOn(proxy, className));

  // A class or a proxy can move any owner between any gateways, or change which proxy writes to one.
  const checkAll = (): void => {
    for (const loop of loops.all()) loop.monitor.checkSoon();
    loops.keep(caches.proxyKeys(), isNeeded);
  };
  const loopsOf = (proxies: (string | undefined)[]): Loop[] =>
    distinct(proxies).flatMap((proxy) => (proxy === undefined ? [] : (loops.get(proxy) ?? [])));

  context.onResync(checkAll);
  caches.listen({
    onClass(change) {
      const earlier = caches.classesBefore(change);
      for (const className of classNames()) {
        const proxy = earlier.placeNamed(className)?.proxy;
        if (proxy !== undefined && loops.get(proxy)) lastProxies.set(className, proxy);
      }
      checkAll();
    },
    onProxy: checkAll,

    onOwner(key, { before, after }, cause) {
      const [earlier] = loopsOf([before && caches.placementOf(key, before)?.proxy]);
      if (before && before.inputs !== after?.inputs) earlier?.ownerEdited(key, before.services);
      if (before?.pause && before.pause !== after?.pause) for (const loop of loops.all()) loop.refresh([key], cause);
    },

    onSlice(change) {
      const [backends, cause] = [servicesChangedIn(change, 'ready'), causeOf(ENDPOINT_SLICES.kind, change)];
      if (backends.length > 0) for (const loop of loops.all()) loop.endpointsChanged(backends, cause);
      const admins = servicesChangedIn(change, 'running').flatMap((key) => caches.proxies.lookup('service', key));
      for (const loop of loopsOf(admins)) loop.monitor.probeSoon();
    },

    onService(change) {
      const key = keyOf(change.ref);
      if (change.before?.inputs === change.after?.inputs) return;
      for (const loop of loops.all()) loop.endpointsChanged([key], causeOf(SERVICES.kind, change));
      for (const loop of loopsOf(caches.proxies.lookup('service', key))) loop.monitor.checkSoon();
    },

    onSubsets(services, cause) {
      for (const loop of loops.all()) loop.endpointsChanged(services, cause);
    },

    onSecret({ ref }) {
      for (const loop of loopsOf(caches.proxies.lookup('secret', keyOf(ref)))) loop.monitor.checkSoon();
    },
  });
}
