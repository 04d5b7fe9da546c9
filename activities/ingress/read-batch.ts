import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import { distinct } from '../../rules/collections.js';
import type { Wanted } from '../../rules/gateway/decide.js';
import { isGlobal } from '../../rules/gateway/edit.js';
import { intentsOf } from '../../rules/ingress/intents.js';
import type { Context, Site } from './site.js';
import { decideFor, globalsOfSite, survey, type Survey, type Visit } from './survey.js';

/** Every batch lists the gateway. So that the total stays linear, a large change is cut into a fixed number of them. */
const SMALLEST_BATCH = 500;
const MOST_BATCHES = 4;

export interface BatchRequest {
  /** Unset for all. */
  ingresses?: string[];
  /** Continues after this Ingress. */
  after?: string;
}

/** One stretch of a gateway's Ingresses, in the order of their keys. */
export interface GatewayBatch {
  found: Survey;
  /** Of the Ingresses that are still there, and of the proxy. */
  wanted: Wanted;
  /** Its last Ingress, if another batch must follow. */
  last: string | undefined;
  /** Whether an Ingress is written now, and not left for a later batch. */
  isDue: (key: string) => boolean;
  /** Whether it was also asked for. Others are decided only for the ties that they are part of. */
  isInScope: (key: string) => boolean;
}

export async function readBatch(
  context: Context,
  site: Site,
  visits: Visit<GatewayEndpoint>[],
  { ingresses, after = '' }: BatchRequest,
  now: number,
): Promise<GatewayBatch> {
  const scope = ingresses && new Set(ingresses);
  const isAsked = (key: string): boolean => (scope?.has(key) ?? true) && key > after;
  const readings = visits.map(({ reading }) => reading);
  const needsAll = readings.some(({ isBlank }) => isBlank);
  const found = await survey(context, site, readings, (key) => needsAll || isAsked(key));

  const wanted = {
    controllerName: context.settings.controllerName,
    intents: intentsOf(found.batch, { ...found, proxy: site.key, honourPause: true, now }),
    globals: globalsOfSite(site),
  };
  const size = Math.max(SMALLEST_BATCH, Math.ceil(found.roster.members.length / MOST_BATCHES));
  // A standalone document costs the same whatever changes in it, so only the Admin API needs batches.
  const mayOverflow = site.mode === 'apisix' && wanted.intents.length > size;
  const ahead = mayOverflow ? (await changingIngresses(visits, wanted)).filter((key) => key > after).sort() : [];
  const last = ahead.length > size ? ahead[size - 1] : undefined;

  const isDue = (key: string): boolean => last === undefined || key <= last;
  return { found, wanted, last, isDue, isInScope: (key) => isAsked(key) && isDue(key) };
}

async function changingIngresses(visits: Visit<GatewayEndpoint>[], wanted: Wanted): Promise<string[]> {
  const decisions = await Promise.all(visits.map(({ reading: { held } }) => decideFor(undefined, wanted, { held })));
  const edits = decisions.flatMap((decision) => decision.edits);
  return distinct(edits.filter((edit) => !isGlobal(edit)).map(({ subject }) => subject));
}
