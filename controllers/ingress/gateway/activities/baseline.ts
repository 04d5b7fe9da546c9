import type { Problem } from 'evenkeel';
import { type KubeReader, pauseOf } from 'evenkeel/engine';

import { sameJson } from '../../../../util/json.js';
import { adminNamesOf } from '../rules/admin-access.js';
import { afterEdits } from '../rules/edit.js';
import { globalsOf } from '../rules/globals.js';
import { noHoldings } from '../rules/objects.js';
import { decideFor } from './commit.js';
import { settleDepartures } from './departures.js';
import type { GatewayView } from './forecast.js';
import { type Context, readDirectory } from './open.js';
import { peersOf, readingsOf } from './read-gateway.js';
import { surveyWhole } from './survey.js';
import { Translations } from './translate.js';

/**
 * A gateway as a pass over the stored cluster would leave it. What a plan of some manifests then finds to write is what
 * they cause, in secret values too, and whatever has drifted on the gateway.
 */
export async function settled(context: Context, stored: KubeReader, seen: GatewayView): Promise<GatewayView> {
  const before = { ...context, kube: stored };
  const directory = await readDirectory(before);
  const { key, proxy: planned } = seen.gateway;
  const proxy = directory.proxies.get(key);
  const isSameGateway =
    proxy && sameJson(adminNamesOf(proxy, context.settings), adminNamesOf(planned, context.settings));
  // A pause holds what the gateway has, so it means nothing for one that was not read.
  const honourPause = seen.visits.some(({ endpoint }) => endpoint);
  if (!isSameGateway || (honourPause && pauseOf(proxy, Date.now()))) return seen;

  const gateway = { ...seen.gateway, ...directory, proxy, isUsed: directory.classes.uses(key) };
  const readings = readingsOf(seen.visits);
  const survey = await surveyWhole(before, gateway, readings);
  const translations = await Translations.forSync(before, gateway, survey);
  const { admitted, pending, mark } = await settleDepartures(before, gateway, survey, false);
  const removed = new Set([...admitted].filter((owner) => !pending.has(owner)));
  const globals = globalsOf(gateway, survey.records);
  const wanted = {
    ownership: survey.ownership,
    intents: translations.intents({ removed, honourPause }),
    globals: globals && { ...globals, guard: mark },
  };
  const visits = seen.visits.map(async ({ endpoint, reading: { held } }) => {
    const { edits } = await decideFor(endpoint, wanted, { held, peers: peersOf(gateway, readings) });
    return { endpoint, reading: { held: afterEdits(held, edits) } };
  });
  return { ...seen, visits: await Promise.all(visits) };
}

/** A gateway that could not be read, taken to hold what the stored cluster asks for. */
export function assumed(
  context: Context,
  stored: KubeReader,
  { gateway, stop }: GatewayView,
  cause: Problem,
): Promise<GatewayView> {
  const message = `${cause.message}, so the gateway is taken to hold what the cluster asks for now`;
  const visits = [{ reading: { held: noHoldings() } }];
  return settled(context, stored, { gateway, visits, stop, unknown: { reason: 'GatewayAssumed', message } });
}
