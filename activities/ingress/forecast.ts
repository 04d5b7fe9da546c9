import type { GatewayReader } from '../../clients/apisix/endpoint.js';
import type { Problem } from '../../rules/engine/fault.js';
import { diffFields, type PlannedChange } from '../../rules/engine/plan.js';
import { addressChanges } from '../../rules/ingress/address-status.js';
import { type CorrectionName, correctionOf, CORRECTIONS } from '../../rules/gateway/corrections.js';
import type { Wanted } from '../../rules/gateway/decide.js';
import { describeDifference } from '../../rules/gateway/describe.js';
import { isGlobal } from '../../rules/gateway/edit.js';
import { type Globals, RECORD_ANNOTATION, recordText } from '../../rules/gateway/globals.js';
import { type StatusChange, statusChanges } from '../../rules/ingress/policy-status.js';
import { GATEWAY_PROXIES } from '../../rules/ingress/resources.js';
import { jsonSchema } from '../../rules/kubernetes/object.js';
import { keyOf } from '../../rules/kubernetes/ref.js';
import type { Site } from './site.js';
import { decideFor, peersOf, type Survey, type Visit } from './survey.js';

/** Stands in for an Ingress's key, for the changes that belong to none. */
export const PROXYS_OWN = '';

/** What a plan could see of a gateway. */
export interface Look {
  site: Site<GatewayReader>;
  visits: (Omit<Visit<GatewayReader>, 'endpoint'> & { endpoint?: GatewayReader })[];
  /** Why a pass would not get as far as the gateway. */
  stop?: Problem;
  unknown?: Problem;
}

/** Every write of a full pass, as it may be shown. */
export interface Forecast {
  changes: Changes;
  /** The ties that each Ingress loses. */
  ties: ReadonlyMap<string, Problem[]>;
  /** What is wrong with the proxy itself. */
  problems: Problem[];
}

export async function forecastOf(seen: Look, found: Survey, wanted: Wanted, now: number): Promise<Forecast> {
  const { site, visits, stop } = seen;
  const { changes, ties, served } = await gatewayWrites(seen, wanted);

  const serving = wanted.intents.flatMap(({ owner, action }) => (action === 'serve' && served.has(owner) ? owner : []));
  const addresses = addressChanges(found, serving, found.roster.departed);
  for (const change of addresses.changes) changes.add(keyOf(change.object.metadata), statusChange(change));

  const isAnswering = visits.length > 0;
  const own = [
    ...(isAnswering ? addressChanges(found, [], found.forgotten).changes.map(statusChange) : []),
    ...(stop ? [] : statusChanges(found.policies, now).map(statusChange)),
    ...(isAnswering && wanted.globals ? recordChange(site, wanted.globals) : []),
  ];
  for (const change of own) changes.add(PROXYS_OWN, change);
  return { changes, ties, problems: [...(wanted.globals?.problems ?? []), ...addresses.problems] };
}

async function gatewayWrites({ site, visits }: Look, wanted: Wanted) {
  const [changes, ties, served] = [new Changes(), new Map<string, Problem[]>(), new Set<string>()];
  const peers = peersOf(site, visits);
  for (const { endpoint, reading } of visits) {
    const { edits, comparer, ...decision } = await decideFor(endpoint, wanted, { held: reading.held, peers });
    for (const [owner, problems] of decision.problems) ties.set(owner, problems);
    for (const owner of decision.served) served.add(owner);
    for (const edit of edits) {
      for (const difference of edit.differences) {
        const lostTie = difference.kind === 'ssls' && !difference.body && ties.has(edit.subject);
        const correction = lostTie ? 'CertificateTie' : correctionOf(difference, comparer);
        const change = corrected(describeDifference(difference, comparer), correction);
        changes.add(isGlobal(edit) ? PROXYS_OWN : edit.subject, change);
      }
    }
  }
  return { changes, ties, served };
}

function recordChange({ key, proxy }: Site<GatewayReader>, globals: Globals): PlannedChange[] {
  const before = proxy.metadata.annotations?.[RECORD_ANNOTATION];
  const after = recordText(globals, 'after deleting') ?? undefined;
  if (after === before) return [];
  const fields = [{ path: `metadata.annotations["${RECORD_ANNOTATION}"]`, before, after }];
  return [corrected({ action: 'update', kind: GATEWAY_PROXIES.kind, name: key, fields }, 'PluginRecord')];
}

/** By Ingress. A change that several admin endpoints need is listed once. */
class Changes {
  readonly #byOwner = new Map<string, Map<string, PlannedChange>>();

  add(owner: string, change: PlannedChange): void {
    const changes = this.#byOwner.get(owner) ?? new Map<string, PlannedChange>();
    this.#byOwner.set(owner, changes.set(`${change.kind} ${change.name}`, change));
  }

  of(owner: string, heldBy: PlannedChange['heldBy']): PlannedChange[] {
    return [...(this.#byOwner.get(owner)?.values() ?? [])].map((change) => (heldBy ? { ...change, heldBy } : change));
  }
}

export function corrected(change: PlannedChange, id: CorrectionName | undefined): PlannedChange {
  return id ? { ...change, correction: { id, ...CORRECTIONS[id] } } : change;
}

function statusChange({ resource, object, before = {}, status, correction }: StatusChange): PlannedChange {
  const fields = diffFields({ status: jsonSchema.parse(before) }, { status: jsonSchema.parse(status) });
  return corrected(
    { action: 'update', kind: `${resource.kind} status`, name: keyOf(object.metadata), fields },
    correction,
  );
}
