import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import type { KubeClient } from '../../clients/kubernetes/client.js';
import { distinct } from '../../rules/collections.js';
import { MOST_OWN_RUNS } from '../../rules/engine/batch.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/engine/changes.js';
import type { Problem } from '../../rules/engine/fault.js';
import { notFound } from '../../rules/engine/outcome.js';
import type { Intent, Wanted } from '../../rules/gateway/decide.js';
import { isGlobal } from '../../rules/gateway/edit.js';
import { globalsOf, PLUGINS_ANNOTATION } from '../../rules/gateway/globals.js';
import { GATEWAY_PROXIES, type GatewayProxy } from '../../rules/gateway/resources.js';
import type { StatusChange } from '../../rules/gateway/translation.js';
import { parseKey } from '../../rules/kubernetes/ref.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import { type BatchReport, MOST_FAULTS, reportBatch, sharesIn } from './batch-report.js';
import { type Committed, commitToEach, decideFor, type Share } from './commit.js';
import { settleDepartures } from './departures.js';
import type { GatewayLeases } from './leases.js';
import { type Closed, closed, type Context, type Gateway, openForWriting, type Outage, skipping } from './open.js';
import { peersOf, readingsOf, type Visit, visitEndpoints } from './read-gateway.js';
import { closedUnlessRivalMoved } from './rival.js';
import { type StatusWrites, writeStatuses } from './statuses.js';
import { surveyChanged } from './survey-changed.js';
import { type Survey, surveyWhole } from './survey.js';
import { Translations } from './translate.js';

const MOST_PROBLEMS = 20;
const MOST_HELD_OWNERS = 50;

/** Every batch lists the gateway. So that the total stays linear, a large change is cut into a fixed number of them. */
const SMALLEST_BATCH = 500;
const MOST_BATCHES = 4;

export interface WriteContext extends Context<KubeClient> {
  leases: GatewayLeases;
  /** Told how many statuses have begun, or have ceased, to wait for their write. */
  onPendingStatuses?: (count: number) => void;
}

export interface SyncRequest {
  proxy: string;
  /** The keys of the owners that changed. Unset for all. */
  owners?: string[];
  /** The owners whose runs wait for a verdict. */
  awaited?: string[];
  /** Also sync what belongs to no owner: global plugins, leftovers, held deletions. */
  withProxy?: boolean;
  /** Continues after this owner. */
  after?: string;
  /** Admin addresses that are known to be down. */
  skip: string[];
}

export interface Synced extends BatchReport {
  type: 'synced';
  changes: ChangeSummary;
  /** What was written to the gateway for each awaited owner. */
  shares?: Share[];
  outages: Outage[];
  /** Whether some endpoint took the batch. */
  isApplied: boolean;
  /** The last owner of this batch, if another batch must follow. */
  after?: string;
  /** More owners' runs have news than should be woken at once. The sweep wakes them one by one. */
  needsSweep?: boolean;
  /** The owners whose deletion the guard holds. Unset unless all were looked at. */
  heldOwners?: string[] | 'many';
  hasStalePolicies: boolean;
}

interface Read {
  survey: Survey;
  visits: Visit<GatewayEndpoint>[];
}

/** The gateway has the batch, and these statuses are still to be written. */
interface Written {
  type: 'written';
  synced: Synced;
  statuses: StatusChange[];
}

const NOTHING = { changes: [], isApplied: false, faults: [], displaced: [], unfinished: [], problems: [] };

/** The one way from "these owners changed" to "the gateway holds it", for one batch. */
export async function syncGateway(context: WriteContext, request: SyncRequest): Promise<Synced | Closed> {
  // A name that someone made up must not get a Lease.
  if (!(await context.kube.get(metadataOf(GATEWAY_PROXIES), parseKey(request.proxy)))) {
    return closed(notFound(GATEWAY_PROXIES.kind));
  }
  const written = await context.leases.hold(request.proxy, async (signal) => {
    const gateway = await openForWriting(context, request.proxy, signal);
    return gateway.type === 'closed' ? gateway : writeGateway(context, gateway, request);
  });
  if (written.type !== 'written') return written;

  // Addresses need no Lease, and there can be hundreds, for which endpoint changes should not wait.
  const { synced, statuses } = written;
  const published = await writeStatuses(context, statuses);
  return {
    ...synced,
    changes: mergeSummaries(synced.changes, published.changes),
    unfinished: [...synced.unfinished, ...published.unwritten].slice(0, MOST_FAULTS),
  };
}

async function writeGateway(
  context: WriteContext,
  opened: Gateway,
  request: SyncRequest,
): Promise<Written | Synced | Closed> {
  const startedAt = Date.now();
  const outages: Outage[] = [];
  const gateway = skipping(opened, request.skip);

  // 1. Read the gateway, the owners, and what those refer to.
  const found = await read(context, gateway, request, outages);
  if (!found?.visits.length) return { type: 'synced', ...NOTHING, outages, hasStalePolicies: false };
  const { survey, visits } = found;
  const rival = await closedUnlessRivalMoved(context, gateway, survey.records);
  if (rival) return rival;
  const translations = await Translations.forSync(context, gateway, survey);
  const globals = survey.selection ? undefined : globalsOf(gateway, survey.records);

  // 2. Cut a large change into batches. Deletions wait for the last, since an owner that replaces them may come in any.
  const staying = translations.intents({ removed: new Set(), honourPause: true });
  const last = await lastOfBatch(gateway, found, staying, request.after);
  const isDue = (owner: string): boolean => last === undefined || owner <= last;

  // 3. Ask the guard, and record its answer before anything is deleted.
  const departures = last === undefined ? await settleDepartures(context, gateway, survey) : undefined;
  const proxy = await annotate(context.kube, gateway.proxy, departures?.annotations ?? {});
  const leaving = [...(departures?.admitted ?? [])].filter((owner) => !departures?.pending.has(owner));

  // 4. An address that the Go controller wrote is known for ours only by its objects, so it goes before they do.
  const stale = [...translations.leavingStatuses(leaving), ...translations.forgottenStatuses()];
  const cleared = await writeStatuses(context, stale);
  const removed = new Set(leaving.filter((owner) => !isStillShown(owner, cleared)));

  // 5. Decide and write, endpoint by endpoint.
  const wanted: Wanted = {
    ownership: survey.ownership,
    intents: staying.map((intent) => (removed.has(intent.owner) ? { owner: intent.owner, action: 'remove' } : intent)),
    globals: globals && { ...globals, guard: departures?.mark ?? survey.mark },
  };
  const peers = peersOf(gateway, readingsOf(visits));
  const commit = { wanted, selection: survey.selection, peers, isDue, awaited: request.awaited, startedAt };
  const results = await commitToEach(gateway, visits, commit, outages);
  const isRecorded = results.length === opened.endpoints.length && results.every(tookGlobals);
  if (globals && isRecorded) await annotate(context.kube, proxy, { [PLUGINS_ANNOTATION]: null });

  // 6. Report.
  const addresses = translations.servedStatuses(servedIn(wanted, results).filter(isDue));
  const isInScope = (owner: string): boolean => isAsked(request, owner) && isDue(owner);
  const report = reportBatch(results, { intents: wanted.intents, memberships: survey.decided, isInScope });
  const pending = [...(departures?.pending ?? [])].map(([key, problem]) => ({ key, problem }));
  const problems = [departures?.held, globals?.problems, report.problems, addresses.problems, survey.unread];
  const held = [...(departures?.leaving ?? [])].filter((owner) => !departures?.admitted.has(owner));
  const synced: Synced = {
    type: 'synced',
    ...report,
    changes: mergeSummaries(...[...results, cleared].map(({ changes }) => changes)),
    shares: sharesIn(results),
    outages,
    isApplied: results.length > 0,
    after: last,
    unfinished: [...report.unfinished, ...cleared.unwritten, ...pending],
    problems: problems.flatMap((some) => some ?? []).slice(0, MOST_PROBLEMS),
    needsSweep:
      report.faults.length > MOST_OWN_RUNS ||
      [...removed].some((owner) => survey.decided.get(owner)?.type === 'stranded'),
    heldOwners: survey.selection ? undefined : held.length > MOST_HELD_OWNERS ? 'many' : held,
    hasStalePolicies: translations.policyStatuses().length > 0,
  };
  return { type: 'written', synced, statuses: addresses.changes };
}

/** Reads only the changed owners and their rivals where that is enough, and otherwise lists both sides. */
async function read(
  context: Context,
  gateway: Gateway,
  request: SyncRequest,
  outages: Outage[],
): Promise<Read | undefined> {
  const { owners, withProxy, after } = request;
  const few = owners && !withProxy && !after && (await surveyChanged(context, gateway, owners, outages));
  if (few) return few;

  const failed = outages.map(({ address }) => address);
  const visits = await visitEndpoints(skipping(gateway, failed).endpoints, outages);
  if (visits.length === 0) return undefined;
  return { visits, survey: await surveyWhole(context, gateway, readingsOf(visits), (key) => isAsked(request, key)) };
}

function isAsked({ owners, after = '' }: SyncRequest, owner: string): boolean {
  return (owners?.includes(owner) ?? true) && owner > after;
}

/** The last owner of this batch, in the order of their keys, if another batch must follow. */
async function lastOfBatch(
  { mode }: Gateway,
  { survey, visits }: Read,
  intents: Intent[],
  after = '',
): Promise<string | undefined> {
  const wanted = { ownership: survey.ownership, intents };
  // A standalone document costs the same whatever changes in it.
  if (mode === 'apisix-standalone' || wanted.intents.length <= SMALLEST_BATCH) return undefined;
  const decisions = await Promise.all(visits.map(({ reading: { held } }) => decideFor(undefined, wanted, { held })));
  const changing = distinct(decisions.flatMap(({ edits }) => edits.map(({ subject }) => subject)));
  const ahead = changing.filter((owner) => owner > after).sort();
  const size = Math.max(SMALLEST_BATCH, Math.ceil(survey.objects.size / MOST_BATCHES));
  return ahead.length > size ? ahead[size - 1] : undefined;
}

/** A status that is refused for good must not keep an owner's routes live. */
function isStillShown(owner: string, { unwritten }: StatusWrites): boolean {
  const mayPass = (problem: Problem | undefined): boolean =>
    !problem || problem.reason === 'KubernetesError' || problem.reason === 'KubernetesUnreachable';
  return unwritten.some(({ key, problem }) => key === owner && mayPass(problem));
}

function tookGlobals({ rejected, failed }: Committed): boolean {
  return ![...rejected, ...failed].some(({ edit }) => isGlobal(edit));
}

/** One endpoint that holds an owner's routes is enough. */
function servedIn({ intents }: Wanted, results: Committed[]): string[] {
  const isServed = (owner: string): boolean =>
    results.some(({ served, failed }) => served.has(owner) && !failed.some(({ edit }) => edit.subject === owner));
  return intents.flatMap(({ owner, action }) => (action === 'serve' && isServed(owner) ? owner : []));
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
