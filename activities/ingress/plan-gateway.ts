import type { GatewayReader } from '../../clients/apisix/endpoint.js';
import type { KubeReader } from '../../clients/kubernetes/reader.js';
import type { Problem } from '../../rules/engine/fault.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { diffFields, type ObjectPlan, type PlannedChange } from '../../rules/engine/plan.js';
import { addressChanges } from '../../rules/ingress/address-status.js';
import { type CorrectionName, CORRECTIONS } from '../../rules/ingress/corrections.js';
import type { Intent } from '../../rules/ingress/gateway/decide.js';
import { correctionOf, describeDifference } from '../../rules/ingress/gateway/describe.js';
import { isGlobal } from '../../rules/ingress/gateway/edit.js';
import { RECORD_ANNOTATION, recordText } from '../../rules/ingress/gateway/globals.js';
import { noHoldings } from '../../rules/ingress/gateway/objects.js';
import { intentsOf, problemsOf } from '../../rules/ingress/intents.js';
import { dependenciesOf, productsOf, proxyDependenciesOf } from '../../rules/ingress/lineage.js';
import { type StatusChange, statusChanges } from '../../rules/ingress/policy-status.js';
import { GATEWAY_PROXIES, type GatewayProxy, INGRESSES } from '../../rules/ingress/resources.js';
import { ingressKey, PROXY_KEY } from '../../rules/ingress/scope.js';
import { firstOf } from '../../rules/ingress/verdict.js';
import { jsonSchema } from '../../rules/kubernetes/object.js';
import { keyOf, parseKey, targetOf } from '../../rules/kubernetes/ref.js';
import { counted } from '../../rules/text.js';
import { keyWithheld } from './key-custody.js';
import { type Context, type Directory, openSite, type Outage, type Site } from './site.js';
import {
  decideFor,
  globalsOfSite,
  guardOf,
  peersOf,
  survey,
  type Survey,
  type Visit,
  visitEndpoints,
} from './survey.js';

/** The Go controller serves nothing of an Ingress with one of these. */
const STOPPED_THE_GO_CONTROLLER = ['ServicePortMissing', 'TLSSecretMissing', 'InvalidTLSSecret'];

export interface GatewayPlanRequest {
  directory: Directory;
  proxy: GatewayProxy;
  /** The key of the one Ingress that is asked about. */
  only?: string;
  offline?: boolean;
  /** The cluster without the manifests that are being planned, if there are any. */
  stored?: KubeReader;
  /** Whether to say what each object depends on and has produced. */
  withLineage: boolean;
}

export interface GatewayPlan {
  proxy: ObjectPlan;
  ingresses: ObjectPlan[];
}

/** What a full pass over one gateway would do, from the reads and rules that the pass uses. */
export async function planGateway(context: Context, request: GatewayPlanRequest): Promise<GatewayPlan> {
  const { proxy, only, withLineage } = request;
  const now = Date.now();
  const { site, visits, stop, unknown } = await look(context, request);
  const target = targetOf(GATEWAY_PROXIES.kind, proxy.metadata);
  const pause = pauseOf(proxy, now);
  const found = await survey(
    context,
    site,
    visits.map(({ reading }) => reading),
    (key) => key === (only ?? key),
  );
  const guard = guardOf(context, site, found);
  const globals = globalsOfSite(site);
  const departures = found.roster.departed.map((owner): Intent => ({ owner, action: 'remove' }));
  const intents = [...intentsOf(found.batch, { ...found, proxy: site.key, honourPause: false, now }), ...departures];
  const wanted = { controllerName: context.settings.controllerName, intents, globals };
  const peers = peersOf(site, visits);

  const changes = new Changes();
  const [ties, served] = [new Map<string, Problem[]>(), new Set<string>()];
  for (const { endpoint, reading } of visits) {
    const { edits, comparer, ...decision } = await decideFor(endpoint, wanted, { held: reading.held, peers });
    for (const [owner, problems] of decision.problems) ties.set(owner, problems);
    for (const owner of decision.served) served.add(owner);
    for (const edit of edits) {
      for (const difference of edit.differences) {
        const lostTie = difference.kind === 'ssls' && !difference.body && ties.has(edit.subject);
        const correction = lostTie ? 'CertificateTie' : correctionOf(difference, comparer);
        changes.add(
          isGlobal(edit) ? '' : edit.subject,
          corrected(describeDifference(difference, comparer), correction),
        );
      }
    }
  }

  const serving = intents.flatMap(({ owner, action }) => (action === 'serve' && served.has(owner) ? owner : []));
  const addresses = addressChanges(found, serving, found.roster.departed);
  for (const change of addresses.changes) changes.add(keyOf(change.object.metadata), statusChange(change));
  const forgotten = visits.length > 0 ? found.forgotten : [];
  for (const change of addressChanges(found, [], forgotten).changes) changes.add('', statusChange(change));
  for (const change of stop ? [] : statusChanges(found.policies, now)) changes.add('', statusChange(change));
  const [before, after] = [
    proxy.metadata.annotations?.[RECORD_ANNOTATION],
    globals && recordText(globals, 'after deleting'),
  ];
  if (visits.length > 0 && after !== undefined && after !== (before ?? null)) {
    const fields = [{ path: `metadata.annotations["${RECORD_ANNOTATION}"]`, before, after: after ?? undefined }];
    changes.add(
      '',
      corrected({ action: 'update', kind: GATEWAY_PROXIES.kind, name: site.key, fields }, 'PluginRecord'),
    );
  }

  const ingresses = intents.flatMap((intent): ObjectPlan[] => {
    const { owner, action } = intent;
    if (action === 'observe' || owner !== (only ?? owner)) return [];
    const ingress = found.ingresses.get(owner);
    const ownPause = ingress && pauseOf(ingress, now);
    const problems = [...(ownPause ? [ownPause] : []), ...problemsOf(intent), ...(ties.get(owner) ?? [])];
    const isPartial = problems.some(({ reason }) => STOPPED_THE_GO_CONTROLLER.includes(reason));
    const isGuarded = action === 'remove' && !guard.admits(owner);
    const heldBy = (pause ?? ownPause) ? 'pause' : isGuarded ? 'guard' : undefined;
    const own = changes
      .of(owner, heldBy)
      .map((change) => (isPartial && !change.correction ? corrected(change, 'PartialIngress') : change));
    const self = targetOf(INGRESSES.kind, parseKey(owner));
    const wakes = [
      ...(own.length > 0 && !heldBy ? [{ target, scope: [ingressKey(owner)] }] : []),
      ...(problems.length > 0 ? [{ target: self }] : []),
    ];
    const lineage = withLineage && {
      dependsOn: ingress ? dependenciesOf(ingress, found.cluster) : [],
      produces: productsOf(found.owned.map((byOwner) => byOwner.get(owner))),
    };
    return [{ target: self, changes: own, problems, unknown: unknown ?? stop, wakes, ...lineage }];
  });

  const blank = visits.find(({ reading }) => reading.isBlank && site.classes.uses(site.key));
  const problems = [
    pause,
    stop,
    guard.held,
    ...(globals?.problems ?? []),
    ...addresses.problems,
    blank && blankProblem(blank),
  ];
  const isWhole = unknown !== undefined || blank !== undefined || pause !== undefined || stop !== undefined;
  const plan: ObjectPlan = {
    target,
    changes: changes.of('', pause && 'pause'),
    problems: problems.filter((problem) => problem !== undefined),
    unknown,
    wakes: [{ target, scope: isWhole ? undefined : [PROXY_KEY] }],
    ...(withLineage && {
      dependsOn: proxyDependenciesOf(proxy, site.classList),
      produces: gatewayProducts(site, visits, found),
    }),
  };
  return { proxy: plan, ingresses };
}

interface Look {
  site: Site<GatewayReader>;
  visits: (Omit<Visit<GatewayReader>, 'endpoint'> & { endpoint?: GatewayReader })[];
  /** Why a pass would not get as far as the gateway. */
  stop?: Problem;
  unknown?: Problem;
}

/** Offline, a gateway counts as empty. */
async function look(context: Context, { directory, proxy, offline, stored }: GatewayPlanRequest): Promise<Look> {
  const key = keyOf(proxy.metadata);
  const closed: Site<GatewayReader> = { ...directory, key, proxy, mode: 'apisix', endpoints: [] };
  if (offline) return { site: closed, visits: [{ reading: { held: noHoldings() } }] };

  const site = await openSite(context, directory, key, proxy);
  if ('state' in site) return { site: closed, visits: [], stop: site.state === 'Converged' ? undefined : site };
  const withheld = stored && (await keyWithheld(context, stored, proxy));
  if (withheld) return { site: closed, visits: [{ reading: { held: noHoldings() } }], unknown: withheld };

  const outages: Outage[] = [];
  const visits = await visitEndpoints(site, outages);
  return { site, visits, unknown: firstOf(outages.map(({ problem }) => problem)) };
}

/** By Ingress, with an empty key for the proxy. A change that several admin endpoints need is listed once. */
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

function corrected(change: PlannedChange, id: CorrectionName | undefined): PlannedChange {
  return id ? { ...change, correction: { id, ...CORRECTIONS[id] } } : change;
}

function statusChange({ resource, object, before = {}, status, correction }: StatusChange): PlannedChange {
  const fields = diffFields({ status: jsonSchema.parse(before) }, { status: jsonSchema.parse(status) });
  return corrected(
    { action: 'update', kind: `${resource.kind} status`, name: keyOf(object.metadata), fields },
    correction,
  );
}

function blankProblem({ endpoint }: Look['visits'][number]): Problem {
  const message = `the standalone instance at ${endpoint?.address ?? ''} has no configuration yet`;
  return { reason: 'GatewayBlank', message, fix: 'A running Evenkeel fills it within seconds.' };
}

/** Of an endpoint that did not answer, nothing is known. */
function gatewayProducts({ mode }: Site<GatewayReader>, visits: Look['visits'], { roster }: Survey): string[] {
  const answered = visits.flatMap(({ endpoint }) => endpoint ?? []);
  return answered.map(({ address }) => `${counted(roster.held, 'Ingress')} on ${address} (mode ${mode})`);
}
