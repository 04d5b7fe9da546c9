import type { Finding, Problem } from 'evenkeel';
import { type Health, type HealthReport, isUnhealthy, keyOf, listAll, readByKey, targetOf } from 'evenkeel/engine';

import { distinct, groupBy } from '../../../../../util/collections.js';
import { type Context, type Directory, openGateway, readDirectory } from '../../../gateway/activities/open.js';
import { visitEndpoints } from '../../../gateway/activities/read-gateway.js';
import type { HealthQuery } from '../../../gateway/activities/source.js';
import type { Holdings } from '../../../gateway/rules/objects.js';
import { withoutForbiddenSecrets } from '../../shared/activities/forbidden-secrets.js';
import { certificateFindings } from '../../shared/rules/health/certificates.js';
import { asOf, MOST_FINDINGS } from '../../shared/rules/health/dated.js';
import type { Cluster } from '../rules/cluster.js';
import type { Reading } from '../rules/dialect.js';
import { readingsOf } from '../rules/dialects.js';
import { backendFindings } from '../rules/health/backends.js';
import { contestedPaths, contestFindings, rivalsAmong } from '../rules/health/contests.js';
import { missingClass } from '../rules/health/manifest.js';
import { INGRESS_NAMING } from '../rules/naming.js';
import { type Ingress, INGRESSES } from '../rules/resources.js';
import { certificatesOf } from '../rules/translate/certificates.js';
import { heldRoutesIn } from '../rules/translate/precedence.js';
import { readCluster } from './read-cluster.js';

/** `status` is run from outside the cluster too, where a gateway's address may never answer. */
const GATEWAY_TIMEOUT_MS = 5000;
const MOST_READ_BY_NAME = 20;

/** Judges Ingresses from the cluster. A gateway is asked only which of two namespaces had a path first. */
export async function judgeIngresses(
  context: Context,
  { keys, isAsked = () => true }: HealthQuery,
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

  const gateways = [...groupBy(ingresses, (ingress) => classes.place(ingress)?.proxy ?? '')]
    .filter(([proxy]) => proxy !== '')
    .map(([proxy, members]) => ({ proxy, ...rivalsAmong(members, classes, ({ metadata }) => isAsked(metadata)) }));
  const involved = distinct([...ours, ...gateways.flatMap(({ rivals }) => rivals)]);
  const cluster = await readCluster(kube, { settings, classes, ingresses: involved, certified: ours });

  const found = new Map<string, Finding[]>();
  for (const { proxy, rivals, disputed } of gateways) {
    const held = await readHeld({ ...context, kube }, directory, proxy, disputed);
    const readingOf = readingsOf(rivals, cluster, held);
    const claims = contestedPaths(rivals, (ingress) => readingOf(ingress).places);
    const contested = contestFindings(claims, cluster, readingOf, held && heldRoutesIn(held));
    for (const ingress of rivals) {
      const key = keyOf(ingress.metadata);
      found.set(key, [...findingsIn(readingOf(ingress)), ...(contested.get(key) ?? [])]);
    }
  }

  const now = Date.now();
  const alone = readingsOf([], cluster);
  const objects = asked.map((ingress): Health => {
    const target = targetOf(INGRESSES.kind, ingress.metadata);
    if (!classes.place(ingress)) return { target, findings: missingClass(ingress, classes) };
    return {
      target,
      ...healthOf(ingress, cluster, found.get(keyOf(ingress.metadata)) ?? findingsIn(alone(ingress)), now),
    };
  });
  const isOfInterest = ({ findings, changesAt }: Health) => findings.length > 0 || changesAt !== undefined;
  return { objects: objects.filter(isOfInterest), unknown: unknown.slice(0, 1) };
}

/** What blocks an Ingress is its run's to report. */
function findingsIn(reading: Reading): Finding[] {
  return reading
    .findings()
    .flatMap(({ effect, reason, message, fix, isNotice }) =>
      effect === 'blocks' ? [] : { reason, message, fix, ...(isNotice && { isNotice }) },
    );
}

function healthOf(ingress: Ingress, cluster: Cluster, others: Finding[], now: number): Omit<Health, 'target'> {
  const dated = [
    ...backendFindings(ingress, cluster),
    ...certificateFindings(certificatesOf(ingress, cluster.secrets)),
  ];
  const { findings, changesAt } = asOf(dated, now);
  const all = [...findings, ...others].sort((left, right) => Number(isUnhealthy(right)) - Number(isUnhealthy(left)));
  return { findings: all.slice(0, MOST_FINDINGS), changesAt };
}

/** What a gateway holds for some Ingresses, or nothing if it cannot be asked. */
async function readHeld(
  context: Context,
  directory: Directory,
  key: string,
  ingresses: readonly Ingress[],
): Promise<Holdings[] | undefined> {
  const proxy = directory.proxies.get(key);
  if (!proxy || ingresses.length === 0) return undefined;
  const settings = { ...context.settings, gatewayTimeoutMs: GATEWAY_TIMEOUT_MS };
  const gateway = await openGateway({ ...context, settings }, directory, proxy);
  if (gateway.type === 'closed') return undefined;
  const selection = { names: ingresses.map(({ metadata }) => INGRESS_NAMING.namePrefix(metadata)), ids: [] };
  const visits = await visitEndpoints(
    gateway.endpoints,
    [],
    ingresses.length > MOST_READ_BY_NAME ? undefined : selection,
  );
  return visits.length > 0 ? visits.map(({ reading }) => reading.held) : undefined;
}
