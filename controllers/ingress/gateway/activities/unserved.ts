import { Fault, type Resource } from 'evenkeel';
import { keyOf, type KubeReader, listAll, type Target, targetsOf } from 'evenkeel/engine';

import type { Reading } from '../clients/endpoint.js';
import type { AdminAccess } from '../rules/admin-access.js';
import {
  type Attached,
  ATTACHED_KINDS,
  describeUnserved,
  GATEWAY_CLASSES,
  GATEWAYS,
  parentsOf,
  proxyOfGateway,
  unservedOwnersIn,
} from '../rules/unserved.js';
import type { Context } from './open.js';

/** A GatewayProxy's key, with what is known of its gateway. */
interface Inspected {
  key: string;
  mode?: AdminAccess['mode'];
}

export interface Unserved {
  warning: ReturnType<typeof describeUnserved>;
  /** The cluster could not be asked, so only what the gateway holds is known. */
  fault?: Fault;
}

/** Finds what only the Go controller serves on one gateway, by what the cluster asks for and what the gateway holds. */
export async function findUnserved(
  context: Context,
  { key, mode }: Inspected,
  readings: readonly Reading[],
): Promise<Unserved> {
  const kinds = context.sources.map(({ kind }) => kind);
  const held = readings.flatMap((reading) => unservedOwnersIn(reading.held, context.settings.controllerName, kinds));
  try {
    return { warning: describeUnserved(key, mode, [...held, ...(await unservedInCluster(context, key))]) };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { warning: describeUnserved(key, mode, held), fault: error };
  }
}

/** A plan's account need not be able to read the Gateway API, so a plan tells only of what it has found. */
export async function unservedNotes(
  context: Context,
  gateway: Inspected,
  readings: readonly Reading[],
): Promise<string[]> {
  const { warning } = await findUnserved(context, gateway, readings);
  return warning ? [`${warning.message}. ${warning.fix}`] : [];
}

async function unservedInCluster({ kube, settings }: Context, proxy: string): Promise<Target[]> {
  // Without its CRD a kind would still be refused to an account that has no right to it.
  if (!(await kube.serves(GATEWAY_CLASSES))) return [];
  const classes = (await listAll(kube, GATEWAY_CLASSES))
    .filter(({ spec }) => spec?.controllerName === settings.controllerName)
    .map(({ metadata }) => metadata.name);
  if (classes.length === 0) return [];

  const gateways = (await listAll(kube, GATEWAYS)).filter(
    (gateway) => classes.includes(gateway.spec?.gatewayClassName ?? '') && proxyOfGateway(gateway) === proxy,
  );
  if (gateways.length === 0) return [];
  const keys = new Set(gateways.map(({ metadata }) => keyOf(metadata)));
  const attached = await Promise.all(ATTACHED_KINDS.map((versions) => attachedTo(kube, versions, keys)));
  return [...targetsOf(GATEWAYS, gateways), ...attached.flat()];
}

async function attachedTo(kube: KubeReader, versions: Resource<Attached>[], gateways: Set<string>): Promise<Target[]> {
  for (const resource of versions) {
    if (!(await kube.serves(resource))) continue;
    const objects = await listAll(kube, resource);
    return targetsOf(
      resource,
      objects.filter((object) => parentsOf(object).some((key) => gateways.has(key))),
    );
  }
  return [];
}
