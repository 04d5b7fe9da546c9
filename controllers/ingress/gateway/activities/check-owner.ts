import type { Problem } from 'evenkeel';
import { converged, notFound, type Outcome, parseKey, pauseOf, type Target, targetOf } from 'evenkeel/engine';

import { problemsIn } from '../rules/intent.js';
import { classesOf } from '../rules/membership.js';
import { ownerKey } from '../rules/owner.js';
import { GATEWAY_PROXIES } from '../rules/resources.js';
import type { SourceObject } from '../rules/source.js';
import { type Context, type Directory, readDirectory } from './open.js';
import { getOwners, sourceOf } from './read-owners.js';
import { desiredOf, translateAlone } from './translate.js';

/** This many problems are enough to act on, and keep the run's history small. */
const MOST_PROBLEMS = 10;

export type Resolution =
  | { type: 'placed'; proxy: string }
  | { type: 'paused'; outcome: Outcome }
  /** It belongs on no gateway. `proxies` are those that may still hold it. */
  | { type: 'gone'; outcome: Outcome; proxies: string[] }
  | { type: 'stranded'; problem: Problem; proxies: string[] };

export async function resolveOwner(context: Context, target: Target): Promise<Resolution> {
  const { owner, proxies, watched, ...directory } = await readOwner(context, target);
  const classes = directory.classes.forKind(target.kind);
  const all = [...proxies.keys()];
  if (!owner) return { type: 'gone', outcome: notFound(target.kind), proxies: all.filter((key) => classes.uses(key)) };
  const paused = pauseOf(owner.object, Date.now());
  if (paused) return { type: 'paused', outcome: paused };

  const placement = classes.placeNamed(owner.className);
  if (!placement) return { type: 'gone', outcome: converged('its class is not one of ours', 'NotOurs'), proxies: all };
  if (placement.proxy !== undefined && proxies.has(placement.proxy)) return { type: 'placed', proxy: placement.proxy };
  return { type: 'stranded', problem: classes.whyNoGateway(owner.className, watched), proxies: all };
}

/** Translates an owner only to learn what is wrong with it. */
export async function checkOwner(context: Context, target: Target): Promise<Problem[]> {
  const { owner, classes } = await readOwner(context, target);
  const translation = owner && (await translateAlone(context, classes, owner));
  return owner && translation ? problemsIn(desiredOf(translation, owner)).slice(0, MOST_PROBLEMS) : [];
}

/** The GatewayProxy whose run writes an owner's objects. If it has none, any may hold or have removed them. */
export async function gatewaysOf(context: Context, target: Target): Promise<Target[]> {
  if (!sourceOf(context, ownerKey(target))) return [];
  const directory = await readOwner(context, target);
  return proxiesOf(directory.owner, directory).map((key) => targetOf(GATEWAY_PROXIES.kind, parseKey(key)));
}

/** The proxies whose gateways may hold an owner's objects. */
export function proxiesOf(owner: SourceObject | undefined, { classes, proxies }: Directory): string[] {
  const proxy = owner && classesOf(owner, classes).placeNamed(owner.className)?.proxy;
  return proxy !== undefined && proxies.has(proxy) ? [proxy] : [...proxies.keys()];
}

export async function readOwner(context: Context, target: Target): Promise<Directory & { owner?: SourceObject }> {
  const key = ownerKey(target);
  const [objects, directory] = await Promise.all([getOwners(context, [key]), readDirectory(context)]);
  return { ...directory, owner: objects.get(key) };
}
