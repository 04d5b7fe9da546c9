import type { GatewayReader } from '../../clients/apisix/endpoint.js';
import type { KubeReader } from '../../clients/kubernetes/reader.js';
import type { Problem } from '../../rules/engine/fault.js';
import type { GuardDecision } from '../../rules/engine/guard.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { pauseOf } from '../../rules/engine/pause.js';
import type { ObjectPlan } from '../../rules/engine/plan.js';
import type { Intent } from '../../rules/gateway/decide.js';
import { noHoldings } from '../../rules/gateway/objects.js';
import { intentsOf, problemsOf } from '../../rules/ingress/intents.js';
import { dependenciesOf, productsOf, proxyDependenciesOf } from '../../rules/ingress/lineage.js';
import { GATEWAY_PROXIES, type GatewayProxy, INGRESSES } from '../../rules/ingress/resources.js';
import { ingressKey, PROXY_KEY } from '../../rules/ingress/scope.js';
import { firstOf } from '../../rules/gateway/verdict.js';
import { keyOf, parseKey, targetOf } from '../../rules/kubernetes/ref.js';
import { counted } from '../../rules/text.js';
import { corrected, type Forecast, forecastOf, type Look, PROXYS_OWN } from './forecast.js';
import { keyWithheld } from './key-custody.js';
import { type Context, type Directory, openSite, type Outage, type Site } from './site.js';
import { globalsOfSite, guardOf, survey, type Survey, visitEndpoints } from './survey.js';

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
  const { proxy, only } = request;
  const now = Date.now();
  const seen = await look(context, request);
  const { site, visits } = seen;
  const readings = visits.map(({ reading }) => reading);
  const found = await survey(context, site, readings, (key) => key === (only ?? key));

  const departures = found.roster.departed.map((owner): Intent => ({ owner, action: 'remove' }));
  const intents = [...intentsOf(found.batch, { ...found, proxy: site.key, honourPause: false, now }), ...departures];
  const wanted = { controllerName: context.settings.controllerName, intents, globals: globalsOfSite(site) };
  const forecast = await forecastOf(seen, found, wanted, now);

  const facts = {
    request,
    seen,
    found,
    forecast,
    guard: guardOf(context, site, found),
    pause: pauseOf(proxy, now),
    now,
  };
  const asked = intents.filter(({ owner, action }) => action !== 'observe' && owner === (only ?? owner));
  return { proxy: proxyPlan(facts), ingresses: asked.map((intent) => ingressPlan(intent, facts)) };
}

interface Facts {
  request: GatewayPlanRequest;
  seen: Look;
  found: Survey;
  forecast: Forecast;
  guard: GuardDecision;
  /** Of the proxy. */
  pause: Outcome | undefined;
  now: number;
}

function ingressPlan(intent: Intent, { request, seen, found, forecast, guard, pause, now }: Facts): ObjectPlan {
  const { owner, action } = intent;
  const ingress = found.ingresses.get(owner);
  const ownPause = ingress && pauseOf(ingress, now);
  const problems = [...(ownPause ? [ownPause] : []), ...problemsOf(intent), ...(forecast.ties.get(owner) ?? [])];
  const isPartial = problems.some(({ reason }) => STOPPED_THE_GO_CONTROLLER.includes(reason));
  const isGuarded = action === 'remove' && !guard.admits(owner);
  const heldBy = (pause ?? ownPause) ? 'pause' : isGuarded ? 'guard' : undefined;
  const changes = forecast.changes
    .of(owner, heldBy)
    .map((change) => (isPartial && !change.correction ? corrected(change, 'PartialIngress') : change));

  const target = targetOf(INGRESSES.kind, parseKey(owner));
  const gateway = targetOf(GATEWAY_PROXIES.kind, request.proxy.metadata);
  const wakes = [
    ...(changes.length > 0 && !heldBy ? [{ target: gateway, scope: [ingressKey(owner)] }] : []),
    ...(problems.length > 0 ? [{ target }] : []),
  ];
  const lineage = request.withLineage && {
    dependsOn: ingress ? dependenciesOf(ingress, found.cluster) : [],
    produces: productsOf(found.owned.map((byOwner) => byOwner.get(owner))),
  };
  return { target, changes, problems, unknown: seen.unknown ?? seen.stop, wakes, ...lineage };
}

function proxyPlan({ request: { proxy, withLineage }, seen, found, forecast, guard, pause }: Facts): ObjectPlan {
  const { site, visits, stop, unknown } = seen;
  const target = targetOf(GATEWAY_PROXIES.kind, proxy.metadata);
  const blank = visits.find(({ reading }) => reading.isBlank && site.classes.uses(site.key));
  const problems = [pause, stop, guard.held, ...forecast.problems, blank && blankProblem(blank)];
  const isWhole = [unknown, blank, pause, stop].some(Boolean);
  const lineage = withLineage && {
    dependsOn: proxyDependenciesOf(proxy, site.classList),
    produces: gatewayProducts(site, visits, found),
  };
  return {
    target,
    changes: forecast.changes.of(PROXYS_OWN, pause && 'pause'),
    problems: problems.filter((problem) => problem !== undefined),
    unknown,
    wakes: [{ target, scope: isWhole ? undefined : [PROXY_KEY] }],
    ...lineage,
  };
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

function blankProblem({ endpoint }: Look['visits'][number]): Problem {
  const message = `the standalone instance at ${endpoint?.address ?? ''} has no configuration yet`;
  return { reason: 'GatewayBlank', message, fix: 'A running Evenkeel fills it within seconds.' };
}

/** Of an endpoint that did not answer, nothing is known. */
function gatewayProducts({ mode }: Site<GatewayReader>, visits: Look['visits'], { roster }: Survey): string[] {
  const answered = visits.flatMap(({ endpoint }) => endpoint ?? []);
  return answered.map(({ address }) => `${counted(roster.held, 'Ingress')} on ${address} (mode ${mode})`);
}
