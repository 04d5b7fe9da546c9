import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/engine/changes.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { distinct } from '../../rules/ingress/collections.js';
import { idsToRefresh, refreshNodes } from '../../rules/ingress/gateway/node-refresh.js';
import { INGRESSES } from '../../rules/ingress/resources.js';
import { routesOf } from '../../rules/ingress/translate/routes.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { onEachEndpoint, summarizeEdits } from './converge-endpoint.js';
import { readByKey, readCluster } from './read-cluster.js';
import { type Context, openForWriting, type Outage, tolerating } from './site.js';
import { comparing } from './survey.js';

export interface RefreshRequest {
  proxy: string;
  ingresses: string[];
  /** Each is a Service's `namespace/name`, and then names of its EndpointSlices. Other Services' are listed. */
  slices?: string[][];
  /** Admin addresses that are known to be down. */
  skip: string[];
}

export interface Refreshed {
  changes: ChangeSummary;
  outages: Outage[];
  /** Ingresses that differ in more than their upstreams, and need a look at the whole gateway. */
  unsettled: string[];
}

/** Serves endpoint changes. What it reads depends on the Ingresses named, and on nothing else. */
export async function refreshGatewayNodes(context: Context, request: RefreshRequest): Promise<Refreshed | Outcome> {
  const { kube, settings } = context;
  const startedAt = Date.now();
  const [site, found] = await Promise.all([
    openForWriting(context, request.proxy),
    readByKey(kube, INGRESSES, request.ingresses),
  ]);
  if ('state' in site) return site;

  const { classes } = site;
  const active = found.filter((ingress) => !pauseOf(ingress, startedAt));
  const members = active.filter((ingress) => classes.place(ingress)?.proxy === site.key);
  const cluster = await readCluster(kube, { settings, classes, ingresses: members, slices: request.slices });
  const translated = members.map((ingress) => routesOf(ingress, cluster));
  const others = active.filter((ingress) => !members.includes(ingress));
  const unsettled = others.map(({ metadata }) => keyOf(metadata));

  const refresh = async (endpoint: GatewayEndpoint) => {
    const reading = await endpoint.readPaths(translated.flatMap(idsToRefresh));
    const { edits, comparer } = await comparing(endpoint, (using) => ({
      edits: translated.map((routes) => refreshNodes(routes, reading.held, using)),
      comparer: using,
    }));
    const due = edits.flatMap((edit) => (edit && edit.differences.length > 0 ? edit : []));
    const done = due.length > 0 ? (await endpoint.commit(due, reading, startedAt)).done : due;
    unsettled.push(...translated.filter((_, index) => !edits[index]).map(({ owner }) => owner));
    unsettled.push(...due.filter((edit) => !done.includes(edit)).map(({ subject }) => subject));
    return { changes: summarizeEdits(done, comparer) };
  };

  const outages: Outage[] = [];
  const endpoints = site.endpoints.filter(({ address }) => translated.length > 0 && !request.skip.includes(address));
  const results = await onEachEndpoint(site, endpoints, (endpoint) =>
    tolerating(outages, endpoint, () => refresh(endpoint)),
  );
  return { changes: mergeSummaries(...results.map(({ changes }) => changes)), outages, unsettled: distinct(unsettled) };
}
