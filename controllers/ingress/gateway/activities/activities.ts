import type { Problem } from 'evenkeel';
import {
  type ChangeSummary,
  type Implemented,
  mergeSummaries,
  metadataOf,
  type Outcome,
  recordEvent,
  type Target,
} from 'evenkeel/engine';

import { ownerKey } from '../rules/owner.js';
import { GATEWAY_PROXIES } from '../rules/resources.js';
import { checkOwner, type Resolution, resolveOwner } from './check-owner.js';
import type { GatewayMetrics } from './metrics.js';
import { type Closed, openForWriting, type Outage, tolerating } from './open.js';
import { sourceOf } from './read-owners.js';
import { type Synced, syncGateway, type SyncRequest, type WriteContext } from './sync-gateway.js';

export interface Probed {
  type: 'probed';
  outages: Outage[];
}

/** Stored histories fix these names. Where they say Ingress, they take an owner of any kind. */
export interface GatewayActivities {
  resolveIngress(input: { ingress: Target }): Promise<Resolution>;
  checkIngress(input: { ingress: Target }): Promise<Problem[]>;
  /** Records each problem as a Warning Event on an owner or a GatewayProxy. */
  reportIngressProblems(input: { target: Target; problems: Problem[] }): Promise<void>;
  /** Which of these admin addresses are still down. One that the proxy no longer has is not. */
  probeGateway(input: { proxy: string; addresses: string[] }): Promise<Probed | Closed>;
  syncGateway(input: SyncRequest): Promise<Synced | Closed>;
  updatePolicyStatuses(): Promise<{ changes: ChangeSummary }>;
  /** A run of format 1 may have scheduled this. The answer makes that run sync everything instead. */
  refreshGatewayNodes(): Promise<
    { changes: ChangeSummary; outages: Outage[]; unsettled: string[] | 'too many' } | Outcome
  >;
}

export function gatewayActivities(base: WriteContext, metrics: GatewayMetrics): Implemented<GatewayActivities> {
  const context = { ...base, onPendingStatuses: (count: number) => metrics.pendingStatuses.inc(count) };
  const { kube } = context;
  return {
    resolveIngress: ({ ingress }) => resolveOwner(context, ingress),
    checkIngress: ({ ingress }) => checkOwner(context, ingress),

    async reportIngressProblems({ target, problems }) {
      const resource = sourceOf(context, ownerKey(target))?.resource ?? GATEWAY_PROXIES;
      const object = problems.length > 0 ? await kube.get(metadataOf(resource), target) : undefined;
      if (object) await Promise.all(problems.map((problem) => recordEvent(kube, resource, object, problem)));
    },

    async probeGateway({ proxy, addresses }) {
      const gateway = await openForWriting(context, proxy);
      if (gateway.type === 'closed') return gateway;
      const outages: Outage[] = [];
      const suspects = gateway.endpoints.filter(({ address }) => addresses.includes(address));
      await Promise.all(suspects.map((endpoint) => tolerating(outages, endpoint, () => endpoint.probe())));
      metrics.countFailures(proxy, outages);
      return { type: 'probed', outages };
    },

    syncGateway: (request) => metrics.measure(request.proxy, () => syncGateway(context, request)),
    updatePolicyStatuses: () => updatePolicyStatuses(context),
    refreshGatewayNodes: () => Promise.resolve({ changes: [], outages: [], unsettled: 'too many' }),
  };
}

export async function updatePolicyStatuses({
  kube,
  settings,
  sources,
}: WriteContext): Promise<{ changes: ChangeSummary }> {
  const summaries = await Promise.all(sources.map(async (source) => source.updatePolicies?.(kube, settings) ?? []));
  return { changes: mergeSummaries(...summaries) };
}
