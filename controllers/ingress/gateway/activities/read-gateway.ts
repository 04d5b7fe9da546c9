import { indexBy } from '../../../../util/collections.js';
import { sameJson } from '../../../../util/json.js';
import type { GatewayReader, Reading, Selection } from '../clients/endpoint.js';
import { routeKindOf, splitIdsOf } from '../rules/links.js';
import type { Holdings } from '../rules/objects.js';
import { holdingsByOwner, type Ownership } from '../rules/ownership.js';
import { type GatewayRecord, recordIn } from '../rules/record.js';
import { type Gateway, type Outage, tolerating } from './open.js';

/** What one admin endpoint held. */
export interface Visit<Endpoint extends GatewayReader = GatewayReader> {
  endpoint: Endpoint;
  reading: Reading;
}

/** Reads each endpoint that answers: all that it holds, or at least a selection. */
export async function visitEndpoints<Endpoint extends GatewayReader>(
  endpoints: readonly Endpoint[],
  outages: Outage[],
  selection?: Selection,
): Promise<Visit<Endpoint>[]> {
  const visits = endpoints.map((endpoint) =>
    tolerating(outages, endpoint, async () => ({ endpoint, reading: await endpoint.read(selection) })),
  );
  return (await Promise.all(visits)).flat();
}

/**
 * Reads a selection, and then also what its services lead to and no name filter finds: the upstreams that they share
 * with other owners, and their stream routes.
 */
export async function visitSelected<Endpoint extends GatewayReader>(
  endpoints: readonly Endpoint[],
  outages: Outage[],
  selection: Selection,
): Promise<{ visits: Visit<Endpoint>[]; selection: Selection }> {
  const visits = await visitEndpoints(endpoints, outages, selection);
  const missed = readingsOf(visits).flatMap(({ held, document }) =>
    (document ? [] : [...held.services]).flatMap(([id, service]): Selection['ids'] => {
      const linked: Selection['ids'] = splitIdsOf(service).map((split) => ({ kind: 'upstreams', id: split }));
      if (routeKindOf(service) === 'stream_routes') linked.push({ kind: 'stream_routes', id });
      return linked.filter(
        (link) => !held[link.kind].has(link.id) && !selection.ids.some((each) => sameJson(each, link)),
      );
    }),
  );
  if (missed.length === 0) return { visits, selection };
  const wider = { ...selection, ids: [...selection.ids, ...missed] };
  const answered = visits.map(({ endpoint }) => endpoint);
  return { visits: await visitEndpoints(answered, outages, wider), selection: wider };
}

/** A probe gives up far sooner than a read, so another gateway that hangs does not hold up this one's Lease for long. */
export async function answering<Endpoint extends GatewayReader>(endpoints: readonly Endpoint[]): Promise<Endpoint[]> {
  const probes = endpoints.map((endpoint) => tolerating([], endpoint, () => endpoint.probe().then(() => endpoint)));
  return (await Promise.all(probes)).flat();
}

/** Each owner's objects, on each endpoint that has some. */
export function heldByOwner(readings: readonly Reading[], ownership: Ownership): Map<string, Holdings[]> {
  const entries = readings.flatMap(({ held }) => [...holdingsByOwner(held, ownership)]);
  const byOwner = indexBy(entries, ([owner]) => [owner]);
  return new Map([...byOwner].map(([owner, some]) => [owner, some.map(([, holdings]) => holdings)]));
}

export function recordsIn(readings: readonly Reading[], controllerName: string): GatewayRecord[] {
  return readings.flatMap(({ held }) => recordIn(held, controllerName) ?? []);
}

export function readingsOf(visits: readonly { reading: Reading }[]): Reading[] {
  return visits.map(({ reading }) => reading);
}

/** Where an empty standalone instance can copy kept routes from. */
export function peersOf({ mode }: Pick<Gateway, 'mode'>, readings: readonly Reading[]): Holdings[] {
  return mode === 'apisix-standalone' ? readings.map(({ held }) => held) : [];
}
