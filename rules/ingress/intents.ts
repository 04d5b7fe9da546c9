import { oldestFirst } from '../collections.js';
import type { Problem } from '../engine/fault.js';
import { pauseOf } from '../engine/pause.js';
import { keyOf } from '../kubernetes/ref.js';
import type { Batch } from './batch.js';
import type { Cluster } from './cluster.js';
import type { Intent } from '../gateway/decide.js';
import type { Ingress } from './resources.js';
import { certificatesOf } from './translate/certificates.js';
import type { Precedence } from './translate/precedence.js';
import { routesOf } from './translate/routes.js';

export interface IntentInputs {
  proxy: string;
  cluster: Cluster;
  precedence: Precedence;
  /** Whether a paused Ingress is left alone. A plan also asks what its pause holds back. */
  honourPause: boolean;
  now: number;
}

/** What is to become of each Ingress of a batch, oldest first. */
export function intentsOf({ decided, observed }: Batch, inputs: IntentInputs): Intent[] {
  const { proxy, cluster, precedence, honourPause, now } = inputs;
  const onlyObserved = new Set(observed);
  return [...decided, ...observed].sort(oldestFirst).map((ingress): Intent => {
    const owner = keyOf(ingress.metadata);
    const isPaused = pauseOf(ingress, now) !== undefined;
    const isMember = cluster.classes.place(ingress)?.proxy === proxy;
    if (isPaused && (honourPause || !isMember)) return { owner, action: 'freeze' };
    if (onlyObserved.has(ingress)) {
      return isMember
        ? { owner, action: 'observe', certificates: certificatesOf(ingress, cluster.secrets) }
        : { owner, action: 'freeze' };
    }
    return isMember
      ? serving(ingress, cluster, precedence)
      : { owner, action: 'keep', routes: routesOf(ingress, cluster) };
  });
}

export function serving(ingress: Ingress, cluster: Cluster, precedence?: Precedence): Intent {
  const [routes, certificates] = [routesOf(ingress, cluster, precedence), certificatesOf(ingress, cluster.secrets)];
  return { owner: routes.owner, action: 'serve', routes, certificates };
}

/** What is wrong with an Ingress's own manifests. */
export function problemsOf(intent: Intent): Problem[] {
  if (intent.action !== 'serve') return [];
  return [...intent.routes.problems, ...intent.certificates.flatMap(({ problem }) => problem ?? [])];
}
