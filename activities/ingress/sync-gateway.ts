import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import type { KubeClient } from '../../clients/kubernetes/client.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/engine/changes.js';
import type { Problem } from '../../rules/engine/fault.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { addressChanges } from '../../rules/ingress/address-status.js';
import type { Intent, Wanted } from '../../rules/gateway/decide.js';
import { isGlobal } from '../../rules/gateway/edit.js';
import { RECORD_ANNOTATION, recordText } from '../../rules/gateway/globals.js';
import { statusChanges } from '../../rules/ingress/policy-status.js';
import { GATEWAY_PROXIES, type GatewayProxy } from '../../rules/ingress/resources.js';
import { type BatchReport, MOST_FAULTS, reportBatch } from './batch-report.js';
import { type Convergence, convergeEndpoint, type EndpointWork, onEachEndpoint } from './converge-endpoint.js';
import { type BatchRequest, type GatewayBatch, readBatch } from './read-batch.js';
import { type Context, openForWriting, type Outage, type Site, tolerating } from './site.js';
import { type StatusWrites, writeStatuses } from './statuses.js';
import { guardOf, peersOf, readEndpoint, type Visit, visitEndpoints } from './survey.js';

const MOST_PROBLEMS = 20;

export interface SyncRequest extends BatchRequest {
  proxy: string;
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

const NOTHING = { changes: [], isApplied: false, faults: [], displaced: [], unfinished: [], problems: [] };

/** Reads, decides and writes one batch of a gateway's Ingresses, with its global plugins and leftovers. */
export async function syncGateway(
  context: Context<KubeClient>,
  request: SyncRequest,
  writeAddresses: typeof writeStatuses = writeStatuses,
): Promise<Synced | Outcome> {
  const { kube } = context;
  const startedAt = Date.now();
  const opened = await openForWriting(context, request.proxy);
  if ('state' in opened) return opened;
  const site = { ...opened, endpoints: opened.endpoints.filter(({ address }) => !request.skip.includes(address)) };
  const outages: Outage[] = [];
  const visits = await visitEndpoints(site, outages);
  if (visits.length === 0) return { ...NOTHING, outages, hasStalePolicies: true };

  const batch = await readBatch(context, site, visits, request, startedAt);
  const { found } = batch;
  const { globals } = batch.wanted;
  // Leftovers wait for the last batch, since an Ingress that replaces them may come in any.
  const guard = batch.last === undefined ? guardOf(context, site, found) : undefined;
  const record = globals && { [RECORD_ANNOTATION]: recordText(globals, 'before writing') };
  const proxy = await annotate(kube, site.proxy, { ...guard?.annotations, ...record });

  // An address that the Go controller wrote is known for ours only by its objects, so it goes before they do.
  const leaving = found.roster.departed.filter((owner) => guard?.admits(owner));
  const cleared = await writeAddresses(kube, addressChanges(found, [], [...leaving, ...found.forgotten]).changes);
  const wanted = withDepartures(batch, leaving, cleared);

  const isDue: EndpointWork['isDue'] = (edit) => isGlobal(edit) || batch.isDue(edit.subject);
  const results = await convergeEndpoints(site, visits, outages, { wanted, isDue, startedAt });
  const addresses = addressChanges(found, servedIn(batch, results), []);
  const published = await writeAddresses(kube, addresses.changes);
  const isWhole = results.length === opened.endpoints.length && results.every(({ failed }) => failed.length === 0);
  if (globals && isWhole) await annotate(kube, proxy, { [RECORD_ANNOTATION]: recordText(globals, 'after deleting') });

  const report = reportBatch(results, wanted.intents, batch.isInScope);
  const problems = [guard?.held ?? [], globals?.problems ?? [], report.problems, addresses.problems].flat();
  return {
    ...report,
    changes: mergeSummaries(...[...results, cleared, published].map(({ changes }) => changes)),
    outages,
    isApplied: results.length > 0,
    after: batch.last,
    unfinished: [...report.unfinished, ...cleared.unwritten, ...published.unwritten].slice(0, MOST_FAULTS),
    problems: problems.slice(0, MOST_PROBLEMS),
    hasStalePolicies: statusChanges(found.policies, startedAt).length > 0,
  };
}

/** An Ingress that has left is removed once the guard admits that, and its address has been cleared. */
function withDepartures({ wanted, found }: GatewayBatch, admitted: string[], { unwritten }: StatusWrites): Wanted {
  const uncleared = new Set(unwritten.flatMap(({ key, problem }) => (mayPass(problem) ? key : [])));
  const removable = new Set(admitted.filter((owner) => !uncleared.has(owner)));
  const departures = found.roster.departed.map((owner): Intent => ({
    owner,
    action: removable.has(owner) ? 'remove' : 'freeze',
  }));
  return { ...wanted, intents: [...wanted.intents, ...departures] };
}

/** A status that is refused for good must not keep an Ingress's routes live. */
function mayPass(problem: Problem | undefined): boolean {
  return !problem || problem.reason === 'KubernetesError' || problem.reason === 'KubernetesUnreachable';
}

function convergeEndpoints(
  site: Site,
  visits: Visit<GatewayEndpoint>[],
  outages: Outage[],
  work: Omit<EndpointWork, 'reading' | 'peers'>,
): Promise<Convergence[]> {
  const peers = peersOf(site, visits);
  return onEachEndpoint(site, visits, ({ endpoint, reading: first }, isStale) =>
    tolerating(outages, endpoint, async () => {
      const reading = isStale ? await readEndpoint(site, endpoint) : first;
      return convergeEndpoint(site, endpoint, { ...work, reading, peers });
    }),
  );
}

/** One endpoint that holds an Ingress's routes is enough. */
function servedIn({ wanted, isDue }: GatewayBatch, results: Convergence[]): string[] {
  const isServed = (owner: string): boolean =>
    results.some(({ served, failed }) => served.has(owner) && !failed.some(({ edit }) => edit.subject === owner));
  return wanted.intents.flatMap(({ owner, action }) =>
    action === 'serve' && isDue(owner) && isServed(owner) ? owner : [],
  );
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
