import type { KubeClient } from '../../clients/kubernetes/client.js';
import type { ChangeSummary } from '../../rules/engine/changes.js';
import type { Problem } from '../../rules/engine/fault.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { GATEWAY_PROXIES, INGRESSES } from '../../rules/ingress/resources.js';
import type { Target } from '../../rules/kubernetes/ref.js';
import { metadataOf } from '../../rules/kubernetes/resource.js';
import type { Implemented } from '../engine/attempt.js';
import { recordEvent } from '../engine/events.js';
import { checkIngress, type Resolution, resolveIngress } from './check-ingress.js';
import type { GatewayMetrics } from './metrics.js';
import { type Refreshed, refreshGatewayNodes, type RefreshRequest } from './refresh-nodes.js';
import { type Context, openForWriting, type Outage, tolerating } from './site.js';
import { updatePolicyStatuses, writeStatuses } from './statuses.js';
import { type Synced, syncGateway, type SyncRequest } from './sync-gateway.js';

/** A step that returns an `Outcome` found that nothing may be written to the gateway. */
export interface IngressActivities {
  resolveIngress(input: { ingress: Target }): Promise<Resolution>;
  checkIngress(input: { ingress: Target }): Promise<Problem[]>;
  /** Records each problem as a Warning Event on an Ingress or a GatewayProxy. */
  reportIngressProblems(input: { target: Target; problems: Problem[] }): Promise<void>;
  refreshGatewayNodes(input: RefreshRequest): Promise<Refreshed | Outcome>;
  /** Which of these admin addresses are still down. One that the proxy no longer has is not. */
  probeGateway(input: { proxy: string; addresses: string[] }): Promise<{ outages: Outage[] } | Outcome>;
  syncGateway(input: SyncRequest): Promise<Synced | Outcome>;
  updatePolicyStatuses(): Promise<{ changes: ChangeSummary }>;
}

export function ingressActivities(
  context: Context<KubeClient>,
  metrics: GatewayMetrics,
): Implemented<IngressActivities> {
  const { kube } = context;
  const writeAddresses: typeof writeStatuses = (client, pending) => {
    metrics.pendingStatuses.inc(pending.length);
    return writeStatuses(client, pending, () => metrics.pendingStatuses.dec());
  };

  return {
    resolveIngress: ({ ingress }) => resolveIngress(context, ingress),
    checkIngress: ({ ingress }) => checkIngress(context, ingress),

    async reportIngressProblems({ target, problems }) {
      const resource = target.kind === INGRESSES.kind ? INGRESSES : GATEWAY_PROXIES;
      const object = problems.length > 0 ? await kube.get(metadataOf(resource), target) : undefined;
      if (object) await Promise.all(problems.map((problem) => recordEvent(kube, resource, object, problem)));
    },

    refreshGatewayNodes: (request) => metrics.measure(request.proxy, () => refreshGatewayNodes(context, request)),

    async probeGateway({ proxy, addresses }) {
      const site = await openForWriting(context, proxy);
      if ('state' in site) return site;
      const outages: Outage[] = [];
      const suspects = site.endpoints.filter(({ address }) => addresses.includes(address));
      await Promise.all(suspects.map((endpoint) => tolerating(outages, endpoint, () => endpoint.probe())));
      metrics.countFailures(proxy, outages);
      return { outages };
    },

    syncGateway: (request) => metrics.measure(request.proxy, () => syncGateway(context, request, writeAddresses)),
    updatePolicyStatuses: () => updatePolicyStatuses(context),
  };
}
