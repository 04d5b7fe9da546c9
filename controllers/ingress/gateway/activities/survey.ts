import type { GatewayReader, Reading, Selection } from '../clients/endpoint.js';
import { indexBy } from '../../../../engine/rules/collections.js';
import { heldClaims, withRivals } from '../rules/claims.js';
import { type Membership, membershipOf } from '../rules/membership.js';
import type { Holdings } from '../rules/objects.js';
import type { Ownership } from '../rules/ownership.js';
import { type GatewayRecord, type GuardMark, guardMarkOf } from '../rules/record.js';
import type { Context, Gateway } from './open.js';
import { heldByOwner, recordsIn } from './read-gateway.js';
import { listOwners, type Owners } from './read-owners.js';

/** What was read of the cluster and of one gateway, and which owners are to be decided from it. */
export interface Survey extends Owners {
  /** What the endpoints were asked for. Unset when both sides were listed whole. */
  selection?: Selection;
  ownership: Ownership;
  /** Each owner's objects, on each endpoint that has some. */
  held: ReadonlyMap<string, Holdings[]>;
  /** The owners to decide, and how each stands with this gateway. Every rival of one is among them. */
  decided: ReadonlyMap<string, Membership>;
  records: GatewayRecord[];
  mark: GuardMark;
}

/**
 * Lists every owner, and decides those in scope, those that the gateway holds and should not, and their rivals.
 * @param readings Made before this call, so that an object which is there and has no owner here has none for sure.
 */
export async function surveyWhole(
  context: Context,
  gateway: Gateway<GatewayReader>,
  readings: readonly Reading[],
  isInScope: (owner: string) => boolean = () => true,
): Promise<Survey> {
  const survey = surveyOf(context, gateway, readings, await listOwners(context));
  const { objects, held, decided: all } = survey;
  // A standalone instance turns ready on its first document, so that has to be whole.
  const needsAll = readings.some(({ isBlank }) => isBlank);
  // What is wrong with the proxy's addresses shows only on a member, so one is always decided.
  const sample = [...all].find(([, { type }]) => type === 'member')?.[0];
  const first = [...all].flatMap(([key, { type }]) =>
    needsAll || type !== 'member' || key === sample || isInScope(key) ? key : [],
  );
  if (first.length === all.size) return survey;

  const claims = new Map([...all.keys()].map((key) => [key, claimsOf(key, { objects, held })]));
  const claimsOfKey = (key: string): string[] => claims.get(key) ?? [];
  const byClaim = indexBy(all.keys(), claimsOfKey);
  const decided = withRivals(first, claimsOfKey, (claim) => byClaim.get(claim) ?? []);
  return { ...survey, decided: new Map([...all].filter(([key]) => decided.has(key))) };
}

/** A survey that decides every owner which belongs on the gateway or is held by it, or those among `only`. */
export function surveyOf(
  { settings: { controllerName } }: Context,
  gateway: Gateway<GatewayReader>,
  readings: readonly Reading[],
  owners: Owners,
  only?: Iterable<string>,
): Survey {
  const ownership = { controllerName, kinds: owners.sources };
  const held = heldByOwner(readings, ownership);
  const records = recordsIn(readings, controllerName);
  const inputs = { ...gateway, proxy: gateway.key, now: Date.now() };
  const decided = new Map<string, Membership>();
  for (const key of only ?? [...owners.objects.keys(), ...held.keys()]) {
    const membership = membershipOf(owners.objects.get(key), inputs);
    if (membership.type === 'member' || held.has(key)) decided.set(key, membership);
  }
  const mark = guardMarkOf(records, gateway.proxy, readings.filter(({ isBlank }) => !isBlank).length);
  return { ...owners, ownership, held, decided, records, mark };
}

/** What an owner asks for now, and what it has and may be giving up. */
export function claimsOf(key: string, { objects, held }: Pick<Survey, 'objects' | 'held'>): string[] {
  return [...(objects.get(key)?.claims ?? []), ...(held.get(key) ?? []).flatMap(heldClaims)];
}
