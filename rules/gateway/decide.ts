import type { Problem } from '../engine/fault.js';
import type { Certificate } from '../ingress/translate/certificates.js';
import type { Routes } from '../ingress/translate/routes.js';
import { certificateEdit, keptCertificates, ServerNames, wantedCertificates } from './certificate-edits.js';
import type { Comparer } from './compare.js';
import { differencesOf, type Edit, editKey, plainEdit } from './edit.js';
import { globalEdits, type Globals } from './globals.js';
import { IdAllocator } from './id-allocator.js';
import { keptRoutes } from './keep-routes.js';
import { LastGood } from './last-good.js';
import { type GatewayKind, type Holdings, noHoldings, SLOT_KINDS, type Write } from './objects.js';
import { holdingsByOwner } from './ownership.js';
import { publishRoutes } from './publish-routes.js';

/** What is to become of one Ingress's objects on a gateway. */
export type Intent = { owner: string } & (
  | { action: 'serve'; routes: Routes; certificates: Certificate[] }
  /** Its class leads nowhere for now: only its nodes follow the cluster. */
  | { action: 'keep'; routes: Routes }
  /** Paused, or its deletion is held back. */
  | { action: 'freeze' }
  /** Outside this batch, but it may have the better claim to a server name. */
  | { action: 'observe'; certificates: Certificate[] }
  | { action: 'remove' }
);

export interface Wanted {
  controllerName: string;
  /** Oldest Ingress first. An Ingress that is not listed is left alone. */
  intents: readonly Intent[];
  /** Unset leaves global rules and plugin metadata alone. */
  globals?: Globals;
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
  /** Ties lost, by Ingress. */
  problems: Map<string, Problem[]>;
  /** The Ingresses that have routes on the gateway once the edits are made. */
  served: Set<string>;
}

/** One Ingress's part of a decision: what is made from its manifests, and what stays as it last was good. */
interface Share {
  owner: string;
  /** What it holds on this gateway. */
  own: Holdings;
  isObserved: boolean;
  routes: { publish?: Routes; kept: Write[] };
  certificates: { publish?: Certificate[]; kept: Write[] };
}

/** Every change that brings one gateway to what is wanted. Passes, plans and the sweep all decide through this. */
export function decide({ controllerName, intents, globals }: Wanted, situation: Situation): Decision {
  const { held, peers = [], refusals, comparer } = situation;
  const refused = (part: Edit['part'], subject: string) => refusals?.get(editKey({ part, subject })) ?? 0;
  const owned = holdingsByOwner(held, controllerName);
  const lastGood = new LastGood(held, peers, controllerName);
  const shares = intents.map((intent): Share => {
    const { owner, action } = intent;
    const own = owned.get(owner) ?? noHoldings();
    return {
      owner,
      own,
      isObserved: action === 'observe',
      routes: routesShare(intent, refused('routes', owner) > 0, () => lastGood.find('routes', owner, own)),
      certificates: certificatesShare(intent, refused('certificates', owner) > 0, () =>
        lastGood.find('ssls', owner, own),
      ),
    };
  });

  // What is copied from a peer needs its IDs, even where an older Ingress would otherwise be given them.
  const keptIds = (part: 'routes' | 'certificates') => shares.flatMap((share) => share[part].kept.map(({ id }) => id));
  const slotIds = new IdAllocator(held, SLOT_KINDS, keptIds('routes'));
  const sslIds = new IdAllocator(held, ['ssls'], keptIds('certificates'));
  const names = new ServerNames(shares, situation.now ?? Date.now());
  const decision: Decision = { edits: [], problems: new Map(), served: new Set() };

  if (globals) {
    decision.edits = globalEdits(globals, held, comparer, (kind, id, wanted) =>
      wanted && refused(kind, id) === 0 ? wanted : [held, ...peers].map((at) => at[kind].get(id)).find(Boolean),
    );
  }
  for (const { owner, own, isObserved, routes, certificates } of shares) {
    const { target, problems } = wantedCertificates(certificates, { owner, controllerName, own, names, ids: sslIds });
    if (problems.length > 0) decision.problems.set(owner, problems);
    if (isObserved) continue;

    if (routes.publish || routes.kept.length > 0) decision.served.add(owner);
    decision.edits.push(
      certificateEdit(owner, target, own, comparer),
      routes.publish
        ? publishRoutes(routes.publish, own, slotIds, comparer)
        : plainEdit('routes', owner, differencesOf(routes.kept, own, SLOT_KINDS, comparer)),
    );
  }

  const edits = decision.edits.filter((edit) => edit.differences.length > 0 && refused(edit.part, edit.subject) < 2);
  return { ...decision, edits };
}

function routesShare(intent: Intent, isRefused: boolean, lastGood: () => Holdings): Share['routes'] {
  if (intent.action === 'remove' || intent.action === 'observe') return { kept: [] };
  if (intent.action === 'freeze') return { kept: allOf(lastGood(), SLOT_KINDS) };
  if (intent.action === 'serve' && intent.routes.isPublishable && !isRefused) {
    return { publish: intent.routes, kept: [] };
  }
  return { kept: keptRoutes(lastGood(), intent.routes.slots) };
}

function certificatesShare(intent: Intent, isRefused: boolean, lastGood: () => Holdings): Share['certificates'] {
  if (intent.action === 'remove') return { kept: [] };
  if (!('certificates' in intent) || isRefused) return { kept: allOf(lastGood(), ['ssls']) };
  const { certificates } = intent;
  const hasBroken = certificates.some(({ pair }) => !pair);
  return { publish: certificates, kept: hasBroken ? keptCertificates(lastGood(), certificates) : [] };
}

function allOf(holdings: Holdings, kinds: readonly GatewayKind[]): Write[] {
  return kinds.flatMap((kind) => [...holdings[kind]].map(([id, body]) => ({ kind, id, body })));
}
