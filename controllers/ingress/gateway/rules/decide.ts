import type { Problem } from '../../../../engine/rules/fault.js';
import { certificateEdit, keptCertificates, ServerNames, wantedCertificates } from './certificate-edits.js';
import type { Comparer } from './compare.js';
import { type Difference, differencesOf, type Edit, editKey, plainEdit } from './edit.js';
import { accessRulesOf, globalEdits, type Globals, type GlobalsContext } from './globals.js';
import { IdAllocator } from './id-allocator.js';
import { type Following, keptRoutes } from './keep-routes.js';
import { LastGood } from './last-good.js';
import { matchOf } from './match.js';
import { type GatewayKind, type Holdings, noHoldings, SLOT_KINDS, type Write } from './objects.js';
import { holdingsByOwner, type Ownership } from './ownership.js';
import { publishRoutes } from './publish-routes.js';
import type { GuardMark } from './record.js';
import { serviceOf } from './slots.js';
import type { Certificate, Routes } from './translation.js';
import { GATEWAY_REJECTED } from './verdict.js';
import { LiveRoutes } from './yield-routes.js';

/** What is to become of one owner's objects on a gateway. */
export type Intent = { owner: string } & (
  | ({ action: 'serve'; routes: Routes; certificates: Certificate[] } & Following)
  /** It cannot be served here for now, so its objects stay and only their nodes follow the cluster. */
  | ({ action: 'keep' } & Following)
  /** The same for an owner that is on its way out, which also gives way to every other. */
  | ({ action: 'retire' } & Following)
  /** It is paused. */
  | { action: 'freeze' }
  | { action: 'remove' }
);

export interface Wanted {
  ownership: Ownership;
  /** In the order in which they win a contest. An owner that is not listed is left alone. */
  intents: readonly Intent[];
  /** Unset leaves the record, global rules and plugin metadata alone. */
  globals?: Globals & { guard: GuardMark };
}

export interface Situation {
  held: Holdings;
  /** Other standalone instances, from which one that has lost its last good objects copies them. */
  peers?: readonly Holdings[];
  /** How often this gateway has refused each edit, by {@link editKey}. Once keeps the last good; twice gives up. */
  refusals?: ReadonlyMap<string, number>;
  comparer: Comparer;
  /** When certificates must be valid. @default the present */
  now?: number;
}

export interface Decision {
  edits: Edit[];
  /** Contests lost and routes withheld, by owner. */
  problems: Map<string, Problem[]>;
  /** The owners that have routes on the gateway once the edits are made. */
  served: Set<string>;
}

/** One owner's part of a decision: what is made from its manifests, and what stays as it last was good. */
interface Share {
  owner: string;
  /** What it holds on this gateway. */
  own: Holdings;
  intent: Intent;
  /** Why its routes are not published, although nothing is wrong with them. */
  withheld?: Problem;
  routes: { publish?: Routes; kept: Difference[] };
  certificates: { publish?: Certificate[]; kept: Write[] };
}

/** Every change that brings one gateway to what is wanted. Passes, plans and the sweep all decide through this. */
export function decide({ ownership, intents, globals }: Wanted, situation: Situation): Decision {
  const { held, peers = [], refusals, comparer } = situation;
  const { controllerName } = ownership;
  const refused = (part: Edit['part'], subject: string) => refusals?.get(editKey({ part, subject })) ?? 0;
  const owned = holdingsByOwner(held, ownership);
  const lastGood = new LastGood(held, peers, ownership);
  const choose: GlobalsContext['choose'] = (kind, id, wanted) =>
    wanted && refused(kind, id) === 0 ? wanted : [held, ...peers].map((at) => at[kind].get(id)).find(Boolean);
  const absentRule = accessRulesOf(globals).find(
    (id) =>
      !held.global_rules.has(id) &&
      (refused('global_rules', id) >= 2 || !choose('global_rules', id, globals?.declared.global_rules.get(id))),
  );
  const shares = intents.map((intent): Share => {
    const { owner } = intent;
    const own = owned.get(owner) ?? noHoldings();
    const withheld = absentRule !== undefined && opensPaths(intent, own) ? unprotected(absentRule) : undefined;
    const mayNotPublish = withheld !== undefined || refused('routes', owner) > 0;
    return {
      owner,
      own,
      intent,
      withheld,
      routes: routesShare(intent, mayNotPublish, () => lastGood.find('routes', owner, own), comparer),
      certificates: certificatesShare(intent, refused('certificates', owner) > 0, () =>
        lastGood.find('ssls', owner, own),
      ),
    };
  });

  // What is copied from a peer needs its IDs, even where an older owner would otherwise be given them.
  const keptIds = (part: 'routes' | 'certificates') => shares.flatMap((share) => share[part].kept.map(({ id }) => id));
  const slotIds = new IdAllocator(held, SLOT_KINDS, keptIds('routes'));
  const sslIds = new IdAllocator(held, ['ssls'], keptIds('certificates'));
  const names = new ServerNames(shares, situation.now ?? Date.now());
  const live = new LiveRoutes();
  if (shares.some(({ routes }) => routes.kept.length > 0)) {
    for (const slot of shares.flatMap(({ routes }) => routes.publish?.slots ?? [])) live.add(slot.route, slot.service);
  }
  const decision: Decision = { edits: [], problems: new Map(), served: new Set() };

  if (globals) {
    decision.edits = globalEdits(globals, { controllerName, guard: globals.guard, held, comparer, choose });
  }
  for (const { owner, own, intent, withheld, routes, certificates } of shares) {
    const { target, problems } = wantedCertificates(certificates, { owner, controllerName, own, names, ids: sslIds });
    if (withheld) problems.unshift(withheld);
    if (problems.length > 0) decision.problems.set(owner, problems);

    if (routes.publish || routes.kept.length > 0) decision.served.add(owner);
    decision.edits.push(
      certificateEdit(owner, target, own, comparer),
      routes.publish
        ? publishRoutes(owner, routes.publish, own, slotIds, comparer)
        : plainEdit('routes', owner, differencesOf(ranked(routes.kept, intent, live), own, SLOT_KINDS, comparer)),
    );
  }

  const edits = decision.edits.filter((edit) => edit.differences.length > 0 && refused(edit.part, edit.subject) < 2);
  return { ...decision, edits };
}

/** Whether an owner asks for a host and path that the gateway does not serve for it yet. */
function opensPaths(intent: Intent, own: Holdings): boolean {
  if (intent.action !== 'serve' || !intent.routes.isPublishable) return false;
  const served = new Set([...own.routes.values()].map((route) => matchOf(route, serviceOf(route, own))));
  return intent.routes.slots.some(({ route, service }) => !served.has(matchOf(route, service)));
}

function unprotected(plugin: string): Problem {
  return {
    reason: GATEWAY_REJECTED,
    message: `the gateway has not taken the global plugin ${plugin}, and no path is opened without it`,
    fix: 'Correct that plugin in spec.plugins of the GatewayProxy, whose own status says what is wrong.',
  };
}

function ranked(kept: Difference[], intent: Intent, live: LiveRoutes): Difference[] {
  if (intent.action === 'retire') return live.below(kept);
  return intent.action === 'serve' ? live.belowIfGivenUp(kept, intent.routes) : kept;
}

/** What is wrong with an owner's own manifests. */
export function problemsOf(intent: Intent): Problem[] {
  if (intent.action !== 'serve') return [];
  return [...intent.routes.problems, ...intent.certificates.flatMap(({ problem }) => problem ?? [])];
}

function routesShare(
  intent: Intent,
  isRefused: boolean,
  lastGood: () => Holdings,
  comparer: Comparer,
): Share['routes'] {
  if (intent.action === 'remove') return { kept: [] };
  if (intent.action === 'freeze') return { kept: allOf(lastGood(), SLOT_KINDS) };
  if (intent.action === 'serve' && intent.routes.isPublishable && !isRefused) {
    return { publish: intent.routes, kept: [] };
  }
  return { kept: keptRoutes(lastGood(), intent, comparer) };
}

function certificatesShare(intent: Intent, isRefused: boolean, lastGood: () => Holdings): Share['certificates'] {
  if (intent.action === 'remove') return { kept: [] };
  // Publishing nothing lets a certificate go once all of its names are another's.
  if (intent.action === 'retire') return { publish: [], kept: allOf(lastGood(), ['ssls']) };
  if (intent.action !== 'serve' || isRefused) return { kept: allOf(lastGood(), ['ssls']) };
  const { certificates } = intent;
  const hasBroken = certificates.some(({ pair }) => !pair);
  return { publish: certificates, kept: hasBroken ? keptCertificates(lastGood(), certificates) : [] };
}

function allOf(holdings: Holdings, kinds: readonly GatewayKind[]): Write[] {
  return kinds.flatMap((kind) => [...holdings[kind]].map(([id, body]) => ({ kind, id, body })));
}
