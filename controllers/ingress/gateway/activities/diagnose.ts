import { Fault, type Problem } from 'evenkeel';
import { keyOf, LEASES, listAll } from 'evenkeel/engine';

import { distinct } from '../../../../util/collections.js';
import { counted } from '../../../../util/text.js';
import { noGateway } from '../rules/classes.js';
import type { GatewayProxy } from '../rules/resources.js';
import { type Context, type Directory, openGateway, type Outage, readDirectory, tolerating } from './open.js';
import { answering, readingsOf, visitEndpoints } from './read-gateway.js';
import { findUnserved } from './unserved.js';

/** The Go controller's default, and the name in its sample configuration. */
const LEASE_NAMES = ['apisix-ingress-gateway-leader', 'apisix-ingress-controller-leader'];

export interface Finding extends Pick<Problem, 'message' | 'fix'> {
  name: string;
  result: 'ok' | 'warning' | 'failed' | 'unknown';
}

/** @param leaseName The Go controller's `leader_election_id`, if its configuration file was given. */
export async function diagnoseIngress(context: Context, leaseName: string | undefined): Promise<Finding[]> {
  const directory = await readDirectory(context);
  const used = [...directory.proxies].filter(([key]) => directory.classes.uses(key));
  const findings = await Promise.all([
    ...used.map(([key, proxy]) => checkGateway(context, directory, key, proxy)),
    checkGoController(context, distinct([...LEASE_NAMES, ...(leaseName ? [leaseName] : [])])),
  ]);
  const unserved = await Promise.all(
    [...directory.proxies.values()].map((proxy) => checkUnserved(context, directory, proxy)),
  );
  return [...checkClasses(context, directory), ...findings, ...unserved.flat()];
}

function checkClasses({ kube, settings }: Context, { classes, proxies }: Directory): Finding[] {
  const name = 'IngressClasses';
  const placements = classes.all.flatMap(({ metadata }) => classes.placeNamed(metadata.name) ?? []);
  if (placements.length === 0) {
    const message = `no IngressClass has spec.controller ${settings.controllerName}`;
    return [{ name, result: 'warning', message, fix: 'Create one, or set --ingress-controller-name.' }];
  }
  const astray = placements
    .filter(({ proxy }) => !proxies.has(proxy ?? ''))
    .map((placement) => noGateway(placement, kube.watched));
  if (astray.length > 0) return astray.map(({ message, fix }) => ({ name, result: 'failed', message, fix }));
  return [
    { name, result: 'ok', message: `${counted(placements.length, 'class')} of ours, each with its GatewayProxy` },
  ];
}

async function checkGateway(
  context: Context,
  directory: Directory,
  key: string,
  proxy: GatewayProxy,
): Promise<Finding> {
  const name = `gateway ${key}`;
  const gateway = await openGateway(context, directory, proxy);
  if (gateway.type === 'closed')
    return { name, result: 'failed', message: gateway.outcome.message, fix: gateway.outcome.fix };
  const outages: Outage[] = [];
  await Promise.all(gateway.endpoints.map((endpoint) => tolerating(outages, endpoint, () => endpoint.probe())));
  const problem = outages[0]?.problem;
  if (!problem)
    return { name, result: 'ok', message: `${counted(gateway.endpoints.length, 'admin endpoint')} answering` };
  // What this machine cannot reach, the workers may.
  const result = problem.reason === 'GatewayUnreachable' ? 'unknown' : 'failed';
  return { name, result, message: problem.message, fix: problem.fix };
}

/** A proxy that no IngressClass leads to is checked too, since that is how one for the Gateway API alone looks. */
async function checkUnserved(context: Context, directory: Directory, proxy: GatewayProxy): Promise<Finding[]> {
  const key = keyOf(proxy.metadata);
  const name = `takeover of ${key}`;
  const gateway = directory.classes.uses(key) ? await openGateway(context, directory, proxy) : undefined;
  const open = gateway?.type === 'open' ? gateway : undefined;
  const visits = await visitEndpoints(await answering(open?.endpoints ?? []), []);
  const { warning, fault } = await findUnserved(context, { key, mode: open?.mode }, readingsOf(visits));
  if (warning) return [{ name, result: 'warning', ...warning }];
  return fault ? [{ name, result: 'unknown', message: fault.message, fix: fault.report.fix }] : [];
}

async function checkGoController({ kube }: Context, leaseNames: string[]): Promise<Finding> {
  const name = 'APISIX Ingress Controller';
  try {
    const leases = await Promise.all(leaseNames.map((lease) => listAll(kube, LEASES, { name: lease })));
    const held = leases
      .flat()
      .find(({ spec }) => Date.parse(spec?.renewTime ?? '') + (spec?.leaseDurationSeconds ?? 30) * 1000 > Date.now());
    if (!held) return { name, result: 'ok', message: 'nothing holds its leader Lease' };
    const message = `it still runs: Lease ${keyOf(held.metadata)} is being renewed`;
    return { name, result: 'failed', message, fix: 'Scale it to 0 before Evenkeel writes to its gateway.' };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { name, result: 'unknown', message: error.message, fix: error.report.fix };
  }
}
