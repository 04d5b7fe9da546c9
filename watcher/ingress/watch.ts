import { behindKey } from '../../rules/ingress/scope.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import type { WatchContext } from '../engine/context.js';
import { probeStandalones } from './standalone-probe.js';
import { IngressTriggers } from './triggers.js';

export function watchIngresses(context: WatchContext, settings: IngressSettings): void {
  const { caches, dispatcher } = new IngressTriggers(context, settings);
  void context.listed.then(() =>
    probeStandalones(context, settings, {
      proxies: () => caches.standalones(),
      onBlank: (proxy, address) =>
        dispatcher.toGateway(proxy, `the instance at ${address} is empty`, [behindKey(address)]),
    }),
  );
}
