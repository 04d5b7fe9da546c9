import type { Problem } from '../../engine/fault.js';
import type { Certificate } from '../translate/certificates.js';
import type { Routes } from '../translate/routes.js';
import { certificateEdit, ServerNames, wantedCertificates } from './certificate-edits.js';
import type { Comparer } from './compare.js';
import { differencesOf, type Edit, editKey, plainEdit } from './edit.js';
import { globalEdits, type Globals } from './globals.js';
import { IdAllocator } from './id-allocator.js';
import { keptRoutes } from './keep-routes.js';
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
}

export interface Decision {
  edits: Edit[];
  /** Ties lost, by Ingress. */
  problems: Map<string, Problem[]>;
  /** The Ingresses that have routes on the gateway once the edits are made. */
  served: Set<string>;
}

/** Every change that brings one gateway to what is wanted. Passes, plans and the sweep all decide through this. */
export function decide({ controllerName, intents, globals }: Wanted, situation: Situation): Decision {
  const { held, peers = [], refusals, comparer } = situation;
  const owned = holdingsByOwner(held, controllerName);
  let ownedByPeers: Map<string, Holdings>[] | undefined;
  const refused = (part: Edit['part'], subject: string) => refusals?.get(editKey({ part, subject })) ?? 0;
  const [slotIds, sslIds] = [new IdAllocator(held, SLOT_KINDS), new IdAllocator(held, ['ssls'])];
  const names = new ServerNames();
  const decision: Decision = { edits: [], problems: new Map(), served: new Set() };

  /** The owner's objects of a kind here, or else on a peer, provided that their IDs are free here. */
  const lastGood = (owner: string, own: Holdings, kind: 'routes' | 'ssls') => {
    if (own[kind].size > 0) return own;
    ownedByPeers ??= peers.map((peer) => holdingsByOwner(peer, controllerName));
    const copy = ownedByPeers.map((byOwner) => byOwner.get(owner)).find((theirs) => theirs && theirs[kind].size > 0);
    if (!copy || [...copy[kind].keys()].some((id) => held[kind].has(id))) return own;
    for (const id of copy[kind].keys()) (kind === 'ssls' ? sslIds : slotIds).reserve(id);
    return copy;
  };

  const routeEdit = (intent: Intent, own: Holdings): Edit => {
    const { owner } = intent;
    const becoming = (target: Write[]) => {
      if (target.length > 0) decision.served.add(owner);
      return plainEdit('routes', owner, differencesOf(target, own, SLOT_KINDS, comparer));
    };
    if (intent.action === 'remove') return becoming([]);
    if (!('routes' in intent)) return becoming(allOf(lastGood(owner, own, 'routes'), SLOT_KINDS));
    if (intent.action === 'keep' || !intent.routes.isPublishable || refused('routes', owner) > 0) {
      return becoming(keptRoutes(lastGood(owner, own, 'routes'), intent.routes.slots));
    }
    decision.served.add(owner);
    return publishRoutes(intent.routes, own, slotIds, comparer);
  };

  const certificatesEdit = (intent: Intent, own: Holdings): Edit => {
    const { owner } = intent;
    if (intent.action === 'remove') return certificateEdit(owner, [], own, comparer);
    if (!('certificates' in intent) || refused('certificates', owner) > 0) {
      const kept = lastGood(owner, own, 'ssls');
      for (const ssl of kept.ssls.values()) names.claimAll(owner, ssl);
      return certificateEdit(owner, allOf(kept, ['ssls']), own, comparer);
    }
    const hasBroken = intent.certificates.some(({ pair }) => !pair);
    const context = { owner, controllerName, own, names, ids: sslIds };
    const wanted = wantedCertificates(intent.certificates, {
      ...context,
      lastGood: hasBroken ? lastGood(owner, own, 'ssls') : own,
    });
    if (wanted.problems.length > 0) decision.problems.set(owner, wanted.problems);
    return certificateEdit(owner, wanted.target, own, comparer);
  };

  if (globals) {
    decision.edits = globalEdits(globals, held, comparer, (kind, id, wanted) =>
      wanted && refused(kind, id) === 0 ? wanted : [held, ...peers].map((at) => at[kind].get(id)).find(Boolean),
    );
  }
  for (const intent of intents) {
    const own = owned.get(intent.owner) ?? noHoldings();
    const certificates = certificatesEdit(intent, own);
    if (intent.action !== 'observe') decision.edits.push(certificates, routeEdit(intent, own));
  }

  const edits = decision.edits.filter((edit) => edit.differences.length > 0 && refused(edit.part, edit.subject) < 2);
  return { ...decision, edits };
}

function allOf(holdings: Holdings, kinds: readonly GatewayKind[]): Write[] {
  return kinds.flatMap((kind) => [...holdings[kind]].map(([id, body]) => ({ kind, id, body })));
}
