import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import type { KubeClient } from '../../clients/kubernetes/client.js';
import { distinct } from '../../rules/collections.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/engine/changes.js';
import type { Problem } from '../../rules/engine/fault.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { addressChanges } from '../../rules/ingress/address-status.js';
import type { Intent, Wanted } from '../../rules/ingress/gateway/decide.js';
import { type Edit, isGlobal } from '../../rules/ingress/gateway/edit.js';
import { RECORD_ANNOTATION, recordText } from '../../rules/ingress/gateway/globals.js';
import { intentsOf } from '../../rules/ingress/intents.js';
import { statusChanges } from '../../rules/ingress/policy-status.js';
import { GATEWAY_PROXIES, type GatewayProxy } from '../../rules/ingress/resources.js';
import { type BatchReport, MOST_FAULTS, reportBatch } from './batch-report.js';
import { type Convergence, convergeEndpoint, onEachEndpoint } from './converge-endpoint.js';
import { type Context, openForWriting, type Outage, type Site, tolerating } from './site.js';
import { writeStatuses } from './statuses.js';
import {
  decideFor,
  globalsOfSite,
  guardOf,
  peersOf,
  readEndpoint,
  survey,
  type Visit,
  visitEndpoints,
} from './survey.js';

/** Every batch lists the gateway. So that the total stays linear, a large change is cut into a fixed number of them. */
const SMALLEST_BATCH = 500;
const MOST_BATCHES = 4;

export interface SyncRequest {
  proxy: string;
  /** Unset for all. */
  ingresses?: string[];
  /** Continues after this Ingress. */
  after?: string;
  /** Admin addresses that are known to be down. */
  skip: string[];
}

export interface Synced extends BatchReport {
  changes: ChangeSummary;
  outages: Outage[];
  /** Whether some endpoint took the batch. */
  isApplied: boolean;
  /** The last Ingress of this batch, if another batch must follow. */
  after?: string;
  hasStalePolicies: boolean;
}

/** Reads, decides and writes one batch of a gateway's Ingresses, with its global plugins and leftovers. */
export async function syncGateway(
  context: Context<KubeClient>,
  request: SyncRequest,
  writeAddresses: typeof writeStatuses = writeStatuses,
): Promise<Synced | Outcome> {
  const { kube, settings } = context;
  const startedAt = Date.now();
  const opened = await openForWriting(context, request.proxy);
  if ('state' in opened) return opened;
  const site = { ...opened, endpoints: opened.endpoints.filter(({ address }) => !request.skip.includes(address)) };
  const outages: Outage[] = [];
  const visits = await visitEndpoints(site, outages);
  if (visits.length === 0) return { ...NOTHING, outages, hasStalePolicies: true };

  const scope = request.ingresses && new Set(request.ingresses);
  const isAsked = (key: string) => (scope?.has(key) ?? true) && key > (request.after ?? '');
  const needsAll = visits.some(({ reading }) => reading.isBlank);
  const found = await survey(
    context,
    site,
    visits.map(({ reading }) => reading),
    (key) => needsAll || isAsked(key),
  );
  const intents = intentsOf(found.batch, { ...found, proxy: site.key, honourPause: true, now: startedAt });
  const globals = globalsOfSite(site);
  const present: Wanted = { controllerName: settings.controllerName, intents, globals };

  const after = await endOfBatch(site, visits, present, request.after, found.roster.members.length);
  const isDone = (key: string) => after === undefined || key <= after;
  // Leftovers wait for the last batch, since an Ingress that replaces them may come in any.
  const guard = after === undefined ? guardOf(context, site, found) : undefined;
  const leaving = found.roster.departed.filter((owner) => guard?.admits(owner));
  const proxy = await annotate(kube, site.proxy, {
    ...guard?.annotations,
    ...(globals && { [RECORD_ANNOTATION]: recordText(globals, 'before writing') }),
  });

  // An address that the Go controller wrote is known for ours only by its objects, so it goes before they do.
  const cleared = await writeAddresses(kube, addressChanges(found, [], [...leaving, ...found.forgotten]).changes);
  const removable = new Set(
    leaving.filter((owner) => !cleared.unwritten.some(({ key, problem }) => key === owner && mayPass(problem))),
  );
  const departures = found.roster.departed.map((owner): Intent => ({
    owner,
    action: removable.has(owner) ? 'remove' : 'freeze',
  }));
  const wanted = { ...present, intents: [...intents, ...departures] };
  const isDue = (edit: Edit) => isGlobal(edit) || isDone(edit.subject);
  const results = await onEachEndpoint(site, visits, ({ endpoint, reading }, isStale) =>
    tolerating(outages, endpoint, async () => {
      const current = isStale ? await readEndpoint(site, endpoint) : reading;
      return convergeEndpoint(site, endpoint, {
        wanted,
        reading: current,
        peers: peersOf(site, visits),
        isDue,
        startedAt,
      });
    }),
  );

  const served = intents.filter(
    ({ owner, action }) => action === 'serve' && isDone(owner) && results.some((at) => isServed(at, owner)),
  );
  const addresses = addressChanges(
    found,
    served.map(({ owner }) => owner),
    [],
  );
  const published = await writeAddresses(kube, addresses.changes);
  const isWhole = results.length === opened.endpoints.length && results.every(({ failed }) => failed.length === 0);
  if (globals && isWhole) await annotate(kube, proxy, { [RECORD_ANNOTATION]: recordText(globals, 'after deleting') });

  const report = reportBatch(results, wanted.intents, (owner) => isAsked(owner) && isDone(owner));
  return {
    ...report,
    changes: mergeSummaries(...[...results, cleared, published].map(({ changes }) => changes)),
    outages,
    isApplied: results.length > 0,
    after,
    unfinished: [...report.unfinished, ...cleared.unwritten, ...published.unwritten].slice(0, MOST_FAULTS),
    problems: [
      ...(guard?.held ? [guard.held] : []),
      ...(globals?.problems ?? []),
      ...report.problems,
      ...addresses.problems,
    ].slice(0, 20),
    hasStalePolicies: statusChanges(found.policies, startedAt).length > 0,
  };
}

const NOTHING = { changes: [], isApplied: false, faults: [], displaced: [], unfinished: [], problems: [] };

/** A status that is refused for good must not keep an Ingress's routes live. */
function mayPass(problem: Problem | undefined): boolean {
  return !problem || problem.reason === 'KubernetesError' || problem.reason === 'KubernetesUnreachable';
}

/** A standalone document costs the same whatever changes in it, so only the Admin API needs batches. */
async function endOfBatch(
  site: Site,
  visits: Visit<GatewayEndpoint>[],
  wanted: Wanted,
  after: string | undefined,
  total: number,
): Promise<string | undefined> {
  const size = Math.max(SMALLEST_BATCH, Math.ceil(total / MOST_BATCHES));
  if (site.mode !== 'apisix' || wanted.intents.length <= size) return undefined;
  const decisions = await Promise.all(
    visits.map(({ reading }) => decideFor(undefined, wanted, { held: reading.held })),
  );
  const changing = distinct(
    decisions.flatMap(({ edits }) => edits.filter((edit) => !isGlobal(edit)).map(({ subject }) => subject)),
  );
  const ahead = changing.filter((key) => key > (after ?? '')).sort();
  return ahead.length > size ? ahead[size - 1] : undefined;
}

function isServed({ served, failed }: Convergence, owner: string): boolean {
  return served.has(owner) && !failed.some(({ edit }) => edit.subject === owner);
}

/** Writes the annotations that differ. The precondition makes sure that they follow from the proxy as it is. */
async function annotate(
  kube: KubeClient,
  proxy: GatewayProxy,
  wanted: Record<string, string | null>,
): Promise<GatewayProxy> {
  const changed = Object.entries(wanted).filter(
    ([name, value]) => (proxy.metadata.annotations?.[name] ?? null) !== value,
  );
  return changed.length === 0
    ? proxy
    : kube.patchMetadata(GATEWAY_PROXIES, proxy, { annotations: Object.fromEntries(changed) });
}
