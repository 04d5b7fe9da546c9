import type { GatewayEndpoint, Reading } from '../../clients/apisix/endpoint.js';
import { type ChangeSummary, mergeSummaries, summarize } from '../../rules/engine/changes.js';
import type { Comparer } from '../../rules/gateway/compare.js';
import type { Decision, Wanted } from '../../rules/gateway/decide.js';
import { describeDifference, type Rejection } from '../../rules/gateway/describe.js';
import { type Edit, editKey } from '../../rules/gateway/edit.js';
import type { Holdings } from '../../rules/gateway/objects.js';
import type { Site } from './site.js';
import { decideFor, readEndpoint } from './survey.js';

/** What became of a batch on one admin endpoint. */
export interface Convergence extends Omit<Decision, 'edits'> {
  done: Edit[];
  rejected: Rejection[];
  failed: Rejection[];
  changes: ChangeSummary;
}

export interface EndpointWork {
  wanted: Wanted;
  reading: Reading;
  peers: Holdings[];
  /** Picks the edits of this batch, when there are too many for one. */
  isDue: (edit: Edit) => boolean;
  startedAt: number;
}

/** Commits a batch. What the gateway refuses is decided anew as "keep the last good", until nothing more is refused. */
export async function convergeEndpoint(
  site: Site,
  endpoint: GatewayEndpoint,
  work: EndpointWork,
): Promise<Convergence> {
  const { wanted, peers, isDue, startedAt } = work;
  const refusals = new Map<string, number>();
  const result: Pick<Convergence, 'done' | 'rejected' | 'failed' | 'changes'> = {
    done: [],
    rejected: [],
    failed: [],
    changes: [],
  };

  for (let reading = work.reading; ; reading = await readEndpoint(site, endpoint)) {
    const { edits, comparer, ...decision } = await decideFor(endpoint, wanted, { held: reading.held, peers, refusals });
    const due = edits.filter(isDue);
    const needsFirstDocument = reading.isBlank === true && site.classes.uses(site.key);
    if (due.length === 0 && !needsFirstDocument) return { ...decision, ...result };

    const { done, rejected, failed } = await endpoint.commit(due, reading, startedAt);
    result.done.push(...done);
    result.rejected.push(...rejected);
    result.failed.push(...failed);
    result.changes = mergeSummaries(result.changes, summarizeEdits(done, comparer));
    if (rejected.length === 0) return { ...decision, ...result };
    for (const key of rejected.map(({ edit }) => editKey(edit))) refusals.set(key, (refusals.get(key) ?? 0) + 1);
    for (const { edit } of failed) refusals.set(editKey(edit), Infinity);
  }
}

export function summarizeEdits(edits: readonly Edit[], comparer: Comparer): ChangeSummary {
  return summarize(edits.flatMap(({ differences }) => differences.map((one) => describeDifference(one, comparer))));
}

/**
 * Standalone instances are independent, and take their documents at once. Admin API endpoints usually share one etcd,
 * so they take turns, and after a write the next one is told to look again: it will most often find nothing to do.
 */
export async function onEachEndpoint<Visited, Result extends { changes: ChangeSummary }>(
  { mode }: Site,
  visits: readonly Visited[],
  work: (visit: Visited, isStale: boolean) => Promise<Result[]>,
): Promise<Result[]> {
  if (mode === 'apisix-standalone') return (await Promise.all(visits.map((visit) => work(visit, false)))).flat();
  const results: Result[] = [];
  let isStale = false;
  for (const visit of visits) {
    const [result] = await work(visit, isStale);
    isStale ||= !result || result.changes.length > 0;
    if (result) results.push(result);
  }
  return results;
}
