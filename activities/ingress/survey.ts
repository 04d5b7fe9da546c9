import type { GatewayReader, Reading } from '../../clients/apisix/endpoint.js';
import { listAll } from '../../clients/kubernetes/reader.js';
import { byKey, distinct, indexBy } from '../../rules/collections.js';
import { decideGuard, type Deletion, type GuardDecision } from '../../rules/engine/guard.js';
import { forgottenIngresses } from '../../rules/ingress/address-status.js';
import { AddressBook, publishedServicesOf } from '../../rules/ingress/addresses.js';
import { type Batch, batchOf, type Owned, type Roster, rosterOf } from '../../rules/ingress/batch.js';
import { OurClasses } from '../../rules/ingress/classes.js';
import type { Cluster } from '../../rules/ingress/cluster.js';
import { Comparer } from '../../rules/gateway/compare.js';
import { decide, type Decision, type Situation, type Wanted } from '../../rules/gateway/decide.js';
import type { Schema } from '../../rules/gateway/defaults.js';
import { type Globals, globalsOf, recordText } from '../../rules/gateway/globals.js';
import type { Holdings } from '../../rules/gateway/objects.js';
import { holdingsByOwner } from '../../rules/gateway/ownership.js';
import { type PolicyInputs, sectionedServicesOf } from '../../rules/ingress/policy-status.js';
import { targetedIngresses } from '../../rules/ingress/references.js';
import { type Ingress, INGRESS_CLASSES, INGRESSES } from '../../rules/ingress/resources.js';
import { type Precedence, precedenceOf } from '../../rules/ingress/translate/precedence.js';
import { parseKey } from '../../rules/kubernetes/ref.js';
import { listAttachments, readCluster } from './read-cluster.js';
import { type Context, type Outage, type Site, tolerating } from './site.js';

export interface Visit<Endpoint extends GatewayReader> {
  endpoint: Endpoint;
  reading: Reading;
}

/** All that deciding about one gateway needs. It holds secret values. */
export interface Survey {
  roster: Roster;
  owned: Owned;
  batch: Batch;
  cluster: Cluster;
  precedence: Precedence;
  /** Every Ingress of the cluster. */
  ingresses: ReadonlyMap<string, Ingress>;
  /** Those that have left, and still show an address that we wrote. */
  forgotten: string[];
  addressBook: AddressBook;
  policies: PolicyInputs;
}

/** A proxy that no class of ours uses may be another controller's, so its global plugins are not ours to write. */
export function globalsOfSite({ classes, key, proxy }: Site<GatewayReader>): Globals | undefined {
  return classes.uses(key) ? globalsOf(proxy) : undefined;
}

export function readEndpoint(site: Site<GatewayReader>, endpoint: GatewayReader): Promise<Reading> {
  const globals = globalsOfSite(site);
  return endpoint.read({ withGlobals: globals !== undefined && recordText(globals, 'before writing') !== null });
}

/** Call this before {@link survey}: an object that is read here and unwanted there is unwanted for sure. */
export async function visitEndpoints<Endpoint extends GatewayReader>(
  site: Site<Endpoint>,
  outages: Outage[],
): Promise<Visit<Endpoint>[]> {
  const visits = site.endpoints.map((endpoint) =>
    tolerating(outages, endpoint, async () => ({ endpoint, reading: await readEndpoint(site, endpoint) })),
  );
  return (await Promise.all(visits)).flat();
}

/** Where an empty standalone instance can copy kept routes from. */
export function peersOf({ mode }: Pick<Site, 'mode'>, visits: readonly { reading: Reading }[]): Holdings[] {
  return mode === 'apisix-standalone' ? visits.map(({ reading }) => reading.held) : [];
}

/** Ties span Ingresses, so all are listed. What they refer to is read only for those in scope and their rivals. */
export async function survey(
  { kube, settings }: Context,
  site: Pick<Site, 'key' | 'proxy' | 'proxies' | 'classes' | 'classList'>,
  readings: readonly Reading[],
  isInScope: (key: string) => boolean,
): Promise<Survey> {
  const { key, proxy, classes } = site;
  const { controllerName } = settings;
  const ingresses = await listAll(kube, INGRESSES);
  const [attachments, laterClassList] = await Promise.all([listAttachments(kube), listAll(kube, INGRESS_CLASSES)]);
  const owned = readings.map(({ held }) => holdingsByOwner(held, controllerName));
  const now = Date.now();
  const roster = rosterOf({
    proxy: key,
    proxies: new Set(site.proxies.keys()),
    classes,
    laterClasses: new OurClasses(laterClassList, controllerName),
    ingresses,
    owned,
    now,
  });

  const precedence = precedenceOf(roster.members, indexBy(attachments.routePolicies, targetedIngresses));
  const batch = batchOf(isInScope, roster, owned, precedence);
  const namespaces = distinct(
    [...batch.decided.map(({ metadata }) => metadata), ...roster.departed.map(parseKey)].map((ref) => ref.namespace),
  );
  const cluster = await readCluster(kube, {
    settings,
    classes,
    attachments,
    ingresses: batch.decided,
    certified: [...batch.decided, ...batch.observed],
    services: [
      ...[undefined, ...namespaces].flatMap((namespace) => publishedServicesOf(proxy, namespace)),
      ...attachments.trafficPolicies.flatMap(sectionedServicesOf),
    ],
  });
  return {
    roster,
    owned,
    batch,
    cluster,
    precedence,
    ingresses: byKey(ingresses),
    forgotten: forgottenIngresses(ingresses, [...site.classList, ...laterClassList], roster.departed, now),
    addressBook: new AddressBook(proxy, cluster.services, ingresses, classes),
    policies: { controllerName, classes, ingresses, services: cluster.services, ...attachments },
  };
}

export function guardOf(
  { defaultLimit }: Context,
  { proxy }: Pick<Site, 'proxy'>,
  { roster, ingresses }: Survey,
): GuardDecision {
  const deletions = roster.departed.map((key): Deletion => ({
    key,
    cause: ingresses.has(key) ? 'implied' : 'ordered',
  }));
  return decideGuard({ object: proxy, defaultLimit, now: Date.now() }, deletions, roster.held, INGRESSES.kind);
}

/** Runs a comparison, and again with the gateway's own schemas if a plugin held fields that may be its defaults. */
export async function comparing<T>(
  endpoint: GatewayReader | undefined,
  compare: (comparer: Comparer) => T,
): Promise<T> {
  const first = new Comparer();
  const result = compare(first);
  const schemas = new Map<string, Schema>();
  for (const name of first.missedSchemas) {
    const schema = await endpoint?.schema(name);
    if (schema) schemas.set(name, schema);
  }
  return schemas.size === 0 ? result : compare(new Comparer(schemas));
}

export function decideFor(
  endpoint: GatewayReader | undefined,
  wanted: Wanted,
  situation: Omit<Situation, 'comparer'>,
): Promise<Decision & { comparer: Comparer }> {
  return comparing(endpoint, (comparer) => ({ ...decide(wanted, { ...situation, comparer }), comparer }));
}
