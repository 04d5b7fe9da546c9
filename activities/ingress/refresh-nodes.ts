import type { GatewayEndpoint } from '../../clients/apisix/endpoint.js';
import type { KubeReader } from '../../clients/kubernetes/reader.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/engine/changes.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { MAX_SCOPE_KEYS } from '../../rules/engine/work.js';
import { idsToRefresh, refreshNodes } from '../../rules/gateway/node-refresh.js';
import { servicesOf } from '../../rules/ingress/references.js';
import { type Ingress, INGRESSES } from '../../rules/ingress/resources.js';
import { routesOf } from '../../rules/ingress/translate/routes.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import { onEachEndpoint, summarizeEdits } from './converge-endpoint.js';
import { listWhere, readByKey, readCluster } from './read-cluster.js';
import { type Context, openForWriting, type Outage, tolerating } from './site.js';
import { comparing } from './survey.js';

export interface RefreshRequest {
  proxy: string;
  ingresses: string[];
  /** Services, each of which stands for all the Ingresses in front of it. */
  backends?: string[];
  /** Each is a Service's `namespace/name`, and then names of its EndpointSlices. Other Services' are listed. */
  slices?: string[][];
  /** Admin addresses that are known to be down. */
  skip: string[];
}

export interface Refreshed {
  changes: ChangeSummary;
  outages: Outage[];
  /** Ingresses that differ in more than their upstreams, and need a look at the whole gateway. */
  unsettled: string[] | 'too many';
}

/** Serves endpoint changes. For a few Ingresses, what it reads depends on them and on nothing else. */
export async function refreshGatewayNodes(context: Context, request: RefreshRequest): Promise<Refreshed | Outcome> {
  const { kube, settings } = context;
  const startedAt = Date.now();
  const [site, found] = await Promise.all([openForWriting(context, request.proxy), readIngresses(kube, request)]);
  if ('state' in site) return site;

  const { classes } = site;
  const active = found.filter((ingress) => !pauseOf(ingress, startedAt));
  const members = active.filter((ingress) => classes.place(ingress)?.proxy === site.key);
  const cluster = await readCluster(kube, { settings, classes, ingresses: members, slices: request.slices });
  const translated = members.map((ingress) => routesOf(ingress, cluster));
  const mayBeKeptHere = (ingress: Ingress): boolean => {
    const proxy = classes.place(ingress)?.proxy;
    return proxy !== undefined && !site.proxies.has(proxy);
  };
  const unsettled = new Set(active.filter(mayBeKeptHere).map(({ metadata }) => keyOf(metadata)));

  const refresh = async (endpoint: GatewayEndpoint) => {
    const reading = await endpoint.readPaths(translated.flatMap(idsToRefresh));
    const { edits, comparer } = await comparing(endpoint, (using) => ({
      edits: translated.map((routes) => refreshNodes(routes, reading.held, using)),
      comparer: using,
    }));
    const due = edits.flatMap((edit) => (edit && edit.differences.length > 0 ? edit : []));
    const done = due.length > 0 ? (await endpoint.commit(due, reading, startedAt)).done : due;
    const settled = new Set([...done, ...edits.filter((edit) => edit?.differences.length === 0)]);
    for (const [index, { owner }] of translated.entries()) if (!settled.has(edits[index])) unsettled.add(owner);
    return { changes: summarizeEdits(done, comparer) };
  };

  const outages: Outage[] = [];
  const endpoints = site.endpoints.filter(({ address }) => translated.length > 0 && !request.skip.includes(address));
  const results = await onEachEndpoint(site, endpoints, (endpoint) =>
    tolerating(outages, endpoint, () => refresh(endpoint)),
  );
  return {
    changes: mergeSummaries(...results.map(({ changes }) => changes)),
    outages,
    unsettled: unsettled.size > MAX_SCOPE_KEYS ? 'too many' : [...unsettled],
  };
}

function readIngresses(reader: KubeReader, { ingresses, backends = [] }: RefreshRequest): Promise<Ingress[]> {
  if (backends.length === 0) return readByKey(reader, INGRESSES, ingresses);
  const isConcerned = (ingress: Ingress): boolean =>
    ingresses.includes(keyOf(ingress.metadata)) || servicesOf(ingress).some((service) => backends.includes(service));
  // An annotation lets an Ingress use a Service of any namespace.
  return listWhere(reader, INGRESSES, {}, isConcerned);
}
