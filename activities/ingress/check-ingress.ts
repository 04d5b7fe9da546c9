import type { Problem } from '../../rules/engine/fault.js';
import { converged, notFound, type Outcome } from '../../rules/engine/outcome.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { noGateway } from '../../rules/ingress/classes.js';
import { problemsOf, serving } from '../../rules/ingress/intents.js';
import { GATEWAY_PROXIES, INGRESSES } from '../../rules/ingress/resources.js';
import { type ObjectRef, parseKey, type Target, targetOf } from '../../rules/kubernetes/ref.js';
import { readClasses, readCluster } from './read-cluster.js';
import { type Context, readDirectory } from './site.js';

/** Enough to act on, and small in history. */
const MOST_PROBLEMS = 10;

export type Resolution =
  | { type: 'placed'; proxy: string }
  | { type: 'paused'; outcome: Outcome }
  /** It belongs on no gateway. `proxies` are those that may still hold it. */
  | { type: 'gone'; outcome: Outcome; proxies: string[] }
  | { type: 'stranded'; problem: Problem; proxies: string[] };

export async function resolveIngress(context: Context, ref: ObjectRef): Promise<Resolution> {
  const [ingress, { classes, proxies }] = await Promise.all([context.kube.get(INGRESSES, ref), readDirectory(context)]);
  const inUse = [...proxies.keys()].filter((key) => classes.uses(key));
  if (!ingress) return { type: 'gone', outcome: notFound(INGRESSES.kind), proxies: inUse };
  const paused = pauseOf(ingress, Date.now());
  if (paused) return { type: 'paused', outcome: paused };

  const placement = classes.place(ingress);
  if (!placement)
    return { type: 'gone', outcome: converged('its class is not one of ours', 'NotOurs'), proxies: inUse };
  if (placement.proxy !== undefined && proxies.has(placement.proxy)) return { type: 'placed', proxy: placement.proxy };
  return { type: 'stranded', problem: noGateway(placement), proxies: inUse };
}

/** Translates an Ingress and throws the result away, for what is wrong with it. */
export async function checkIngress({ kube, settings }: Context, ref: ObjectRef): Promise<Problem[]> {
  const [ingress, classes] = await Promise.all([kube.get(INGRESSES, ref), readClasses(kube, settings)]);
  if (!ingress) return [];
  const cluster = await readCluster(kube, { settings, classes, ingresses: [ingress], certified: [ingress] });
  return problemsOf(serving(ingress, cluster)).slice(0, MOST_PROBLEMS);
}

/** The GatewayProxy whose run writes an Ingress's objects. For one that is gone, any in use may have removed them. */
export async function gatewaysOf(context: Context, target: Target): Promise<Target[]> {
  if (target.kind !== INGRESSES.kind) return [];
  const [ingress, { classes, proxies }] = await Promise.all([
    context.kube.get(INGRESSES, target),
    readDirectory(context),
  ]);
  const isWriter = (key: string) => (ingress ? classes.place(ingress)?.proxy === key : classes.uses(key));
  return [...proxies.keys()].filter(isWriter).map((key) => targetOf(GATEWAY_PROXIES.kind, parseKey(key)));
}
