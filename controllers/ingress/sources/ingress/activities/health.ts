import { getEach, readByKey } from '../../../../../engine/clients/kubernetes/read-by-key.js';
import { listAll } from '../../../../../engine/clients/kubernetes/reader.js';
import { byKey, distinct, groupBy } from '../../../../../engine/rules/collections.js';
import type { Problem } from '../../../../../engine/rules/fault.js';
import type { Finding, Health, HealthReport } from '../../../../../engine/rules/health.js';
import { longId, shortId } from '../../../gateway/rules/ids.js';
import { NAMED_KINDS } from '../../../gateway/rules/objects.js';
import type { Cluster } from '../rules/cluster.js';
import { backendFindings } from '../rules/health/backends.js';
import { certificateFindings } from '../../shared/rules/health/certificates.js';
import { contestedPaths, contestFindings, equalAcrossNamespaces } from '../rules/health/contests.js';
import { asOf } from '../../shared/rules/health/dated.js';
import { ignoredParts, missingClass } from '../rules/health/manifest.js';
import { tlsSecretsOf } from '../rules/references.js';
import { type Ingress, INGRESSES } from '../rules/resources.js';
import { type HeldRoutes, heldRoutesIn } from '../rules/translate/precedence.js';
import { SECRETS } from '../../../../../engine/rules/kubernetes/core.js';
import { keyOf, type ObjectRef, targetOf } from '../../../../../engine/rules/kubernetes/ref.js';
import { type Context, type Directory, openGateway, readDirectory } from '../../../gateway/activities/open.js';
import { visitEndpoints } from '../../../gateway/activities/read-gateway.js';
import { readCluster } from './read-cluster.js';
import { certificatesOf } from '../rules/translate/certificates.js';
import { withoutForbiddenSecrets } from '../../shared/activities/forbidden-secrets.js';

/** Enough to act on. */
const MOST_FINDINGS = 10;

/** `status` is run from outside the cluster too, where a gateway's address may never answer. */
const GATEWAY_TIMEOUT_MS = 5000;
const MOST_ROUTES_BY_ID = 50;

export interface HealthScope {
  /** The Ingresses to read, which must include every rival of one. Unset for all. */
  keys?: string[];
  /** Which of those to judge. */
  isAsked?: (ingress: ObjectRef) => boolean;
}

/** Judges Ingresses from the cluster. A gateway is asked only which of two namespaces had a path first. */
export async function judgeIngresses(
  context: Context,
  { keys, isAsked = () => true }: HealthScope,
): Promise<HealthReport> {
  const { settings } = context;
  const unknown: Problem[] = [];
  const kube = withoutForbiddenSecrets(context.kube, unknown);
  const [directory, ingresses] = await Promise.all([
    readDirectory(context),
    keys ? readByKey(kube, INGRESSES, keys) : listAll(kube, INGRESSES),
  ]);
  const { classes } = directory;
  const asked = ingresses.filter(({ metadata }) => isAsked(metadata));
  const ours = asked.filter((ingress) => classes.place(ingress));

  const contests = [...groupBy(ingresses, (ingress) => classes.place(ingress)?.proxy ?? '')]
    .map(([proxy, members]) => ({ proxy, claims: proxy ? contestedPaths(members) : [] }))
    .filter(({ claims }) => claims.some(({ ingress }) => isAsked(ingress.metadata)));
  const contenders = contests.flatMap(({ claims }) => claims.map(({ ingress }) => ingress));
  const [cluster, certificates] = await Promise.all([
    readCluster(kube, { settings, classes, ingresses: distinct([...ours, ...contenders]) }),
    getEach(kube, SECRETS, distinct(ours.flatMap(tlsSecretsOf))).then(byKey),
  ]);

  const contested = new Map<string, Finding[]>();
  for (const { proxy, claims } of contests) {
    const names = equalAcrossNamespaces(claims).map(({ path }) => path.name);
    const held = await readHeldRoutes({ ...context, kube }, directory, proxy, names);
    for (const [owner, findings] of contestFindings(claims, cluster, held)) contested.set(owner, findings);
  }

  const now = Date.now();
  const objects = asked.map((ingress) =>
    healthOf(ingress, { ...cluster, secrets: certificates }, contested.get(keyOf(ingress.metadata)) ?? [], now),
  );
  const isOfInterest = ({ findings, changesAt }: Health) => findings.length > 0 || changesAt !== undefined;
  return { objects: objects.filter(isOfInterest), unknown: unknown.slice(0, 1) };
}

function healthOf(ingress: Ingress, cluster: Cluster, contested: Finding[], now: number): Health {
  const target = targetOf(INGRESSES.kind, ingress.metadata);
  if (!cluster.classes.place(ingress)) return { target, findings: missingClass(ingress, cluster.classes) };
  const dated = [
    ...backendFindings(ingress, cluster),
    ...certificateFindings(certificatesOf(ingress, cluster.secrets)),
  ];
  const { findings, changesAt } = asOf(dated, now);
  const all = [...findings, ...ignoredParts(ingress), ...contested];
  return { target, findings: all.slice(0, MOST_FINDINGS), changesAt };
}

async function readHeldRoutes(
  context: Context,
  directory: Directory,
  key: string,
  names: string[],
): Promise<HeldRoutes | undefined> {
  const proxy = directory.proxies.get(key);
  if (!proxy || names.length === 0) return undefined;
  const settings = { ...context.settings, gatewayTimeoutMs: GATEWAY_TIMEOUT_MS };
  const gateway = await openGateway({ ...context, settings }, directory, proxy);
  if (gateway.type === 'closed') return undefined;
  const ids = names.flatMap((name) => [shortId(name), longId(name)]);
  const selection = { names: [], ids: ids.flatMap((id) => NAMED_KINDS.map((kind) => ({ kind, id }))) };
  const visits = await visitEndpoints(gateway.endpoints, [], names.length > MOST_ROUTES_BY_ID ? undefined : selection);
  return visits.length > 0 ? heldRoutesIn(visits.map(({ reading }) => reading.held)) : undefined;
}
