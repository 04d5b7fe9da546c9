import type { TestContext } from 'vitest';

import { judgeIngresses } from '../../../../controllers/ingress/sources/ingress/activities/health.js';
import { keyPair, tlsSecret, workload } from '../../../support/ingress-manifests.js';
import { dialectClass, HOST } from '../../../support/nginx-manifests.js';
import { createWorld, type WorldOptions } from '../world.js';

export const [A, B, THEIRS] = ['192.0.2.1', '192.0.2.2', '192.0.2.9'];
export const PROXY = { namespace: 'shop', name: 'main' };

export const within = (namespace: string, ...manifests) =>
  manifests.flat().map((one) => ({ ...one, metadata: { ...one.metadata, namespace } }));

/** The class `dialect` on a stand-in gateway. `shop` has the Services `a` and `b`, and `other` has an `a` of its own. */
export async function createDialectWorld(test: TestContext, options?: WorldOptions) {
  const world = await createWorld(test, options);
  const tls = tlsSecret('tls', keyPair(HOST));
  world.cluster.apply(dialectClass('dialect', PROXY), workload('a', A), workload('b', B), tls);
  world.cluster.apply(within('other', workload('a', THEIRS), tls));

  /** The plugins of the route that a request matches. */
  const pluginsAt = (path: string, host = HOST) => world.gateway.route({ host, path }).plugins ?? {};
  return {
    ...world,
    pluginsAt,
    /** The stand-in runs no plugin, so a route that only refuses is read here. */
    reach(path: string, host = HOST) {
      const { abort } = pluginsAt(path, host)['fault-injection'] ?? {};
      return abort && !abort.vars ? abort.http_status : world.reach(path, host);
    },
    /** Each health finding as `ingress reason`. */
    async findings() {
      const { objects } = await judgeIngresses(world.context, {});
      return objects.flatMap(({ target, findings }) => findings.map(({ reason }) => `${target.name} ${reason}`)).sort();
    },
    /** Why each Ingress is blocked, as `ingress reason`. */
    async blocked() {
      const plans = (await world.plan()).filter(({ target }) => target.kind === 'Ingress');
      return plans.flatMap(({ target, problems }) => problems.map(({ reason }) => `${target.name} ${reason}`)).sort();
    },
  };
}
