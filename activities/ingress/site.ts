import { GatewayFault } from '../../clients/apisix/connection.js';
import type { GatewayEndpoint, GatewayReader } from '../../clients/apisix/endpoint.js';
import { endpointsOf, readAdminAccess } from '../../clients/apisix/gateways.js';
import { type KubeReader, listAll } from '../../clients/kubernetes/reader.js';
import { byKey } from '../../rules/collections.js';
import type { Problem } from '../../rules/engine/fault.js';
import { blocked, converged, notFound, type Outcome, waiting } from '../../rules/engine/outcome.js';
import { pauseOf } from '../../rules/engine/pause.js';
import type { Portion } from '../../rules/engine/portion.js';
import { rivalWriter } from '../../rules/ingress/admin-access.js';
import { OurClasses } from '../../rules/ingress/classes.js';
import {
  GATEWAY_PROXIES,
  type GatewayProxy,
  INGRESS_CLASSES,
  type IngressClass,
} from '../../rules/ingress/resources.js';
import type { GatewayMode, IngressSettings } from '../../rules/ingress/settings.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { attemptSignal } from '../engine/attempt.js';

/** What every step is given. */
export interface Context<Kube extends KubeReader = KubeReader> {
  kube: Kube;
  settings: IngressSettings;
  defaultLimit: Portion | undefined;
}

/** Which classes and proxies there are. */
export interface Directory {
  classList: IngressClass[];
  classes: OurClasses;
  proxies: ReadonlyMap<string, GatewayProxy>;
}

/** One gateway, ready to be read. Plans take it as a `Site<GatewayReader>`, which cannot write. */
export interface Site<Endpoint extends GatewayReader = GatewayEndpoint> extends Directory {
  key: string;
  proxy: GatewayProxy;
  mode: GatewayMode;
  endpoints: Endpoint[];
}

/** An admin endpoint that could not be brought up to date. */
export interface Outage {
  address: string;
  problem: Problem;
  /** A write to it got no answer. */
  isUncertain?: boolean;
}

export async function readDirectory({ kube, settings }: Context): Promise<Directory> {
  const [classList, proxies] = await Promise.all([listAll(kube, INGRESS_CLASSES), listAll(kube, GATEWAY_PROXIES)]);
  return { classList, classes: new OurClasses(classList, settings.controllerName), proxies: byKey(proxies) };
}

/** The gateway of a proxy, or how its pass must end because nothing may be written there. */
export async function openForWriting(context: Context, key: string): Promise<Site | Outcome> {
  const directory = await readDirectory(context);
  const proxy = directory.proxies.get(key);
  if (!proxy) return notFound(GATEWAY_PROXIES.kind);
  return pauseOf(proxy, Date.now()) ?? (await openSite(context, directory, key, proxy));
}

export async function openSite(
  { kube, settings }: Context,
  directory: Directory,
  key: string,
  proxy: GatewayProxy,
): Promise<Site | Outcome> {
  const rival = rivalWriter(proxy, [...directory.proxies.values()], directory.classes, settings)?.metadata;
  const isUsed = directory.classes.uses(key);
  if (rival) {
    const message = `GatewayProxy ${keyOf(rival)} has the same admin address, and writes to it`;
    const fix = 'Point every IngressClass of this gateway at one GatewayProxy, and delete the other.';
    return isUsed ? blocked({ reason: 'GatewayShared', message, fix }) : converged(message, 'Unused');
  }

  const access = await readAdminAccess(kube, proxy, settings);
  if ('reason' in access) return isUsed ? blocked(access) : converged('no IngressClass of ours uses it', 'Unused');
  if (access.addresses.length === 0) {
    const fix = "Start the gateway's pods, or check the selector of its admin Service.";
    const problem = { reason: 'GatewayUnreachable', message: 'the admin Service has no endpoints', fix };
    return isUsed ? waiting(problem) : converged('no IngressClass of ours uses it', 'Unused');
  }
  return { ...directory, key, proxy, mode: access.mode, endpoints: endpointsOf(access, settings, attemptSignal) };
}

/** Runs `work` on one endpoint. Its failure is noted in `outages`, and stops no other endpoint. */
export async function tolerating<T>(
  outages: Outage[],
  { address }: GatewayReader,
  work: () => Promise<T>,
): Promise<T[]> {
  try {
    return [await work()];
  } catch (error) {
    if (!(error instanceof GatewayFault)) throw error;
    outages.push({ address, problem: error.report, isUncertain: error.isUncertain });
    return [];
  }
}
