import { blocked, converged, keyOf } from 'evenkeel/engine';

import type { GatewayReader } from '../clients/endpoint.js';
import { rivalWriter } from '../rules/admin-access.js';
import { type GatewayRecord, RECORD_KIND, recordId, writerId } from '../rules/record.js';
import type { GatewayProxy } from '../rules/resources.js';
import { type Closed, closed, type Context, type Directory, type Gateway, openGateway } from './open.js';
import { answering, readingsOf, recordsIn, visitEndpoints } from './read-gateway.js';

/** No watch says when the other proxy has reached its new gateway, so the run looks again after this long. */
const MOVE_RECHECK_MS = 15_000;

/** Whether another proxy writes to this gateway, as the records that were read from it say. */
export function closedByRival(
  context: Context,
  gateway: Gateway<GatewayReader>,
  records: readonly GatewayRecord[],
): Closed | undefined {
  const rival = rivalOf(context, gateway, records);
  return rival && closedBy(rival, gateway);
}

/**
 * The same for a sync, which alone may take a gateway over. A rival whose address has been edited may have moved, or
 * may only have a typo, so the gateway stays its own until another one is seen to name it as the writer.
 */
export async function closedUnlessRivalMoved(
  context: Context,
  gateway: Gateway<GatewayReader>,
  records: readonly GatewayRecord[],
): Promise<Closed | undefined> {
  const rival = rivalOf(context, gateway, records);
  if (!rival) return undefined;
  if (records.length === 0 || names(records, rival)) return closedBy(rival, gateway);
  if (!names(await recordsOf(context, gateway, rival), rival)) return closedBy(rival, gateway, MOVE_RECHECK_MS);
  // The rival may have spelt this very gateway anew, and written its record since ours was read.
  return names(await recordsOf(context, gateway, gateway.proxy), rival) ? closedBy(rival, gateway) : undefined;
}

function rivalOf(
  { settings }: Context,
  { proxy, proxies, classes }: Gateway<GatewayReader>,
  records: readonly GatewayRecord[],
) {
  return rivalWriter(proxy, { proxies: [...proxies.values()], classes, records, settings });
}

function names(records: readonly GatewayRecord[], proxy: GatewayProxy): boolean {
  return records.some(({ writer }) => writer === writerId(proxy));
}

async function recordsOf(context: Context, directory: Directory, proxy: GatewayProxy): Promise<GatewayRecord[]> {
  const { controllerName } = context.settings;
  const gateway = await openGateway(context, directory, proxy);
  const endpoints = gateway.type === 'open' ? await answering(gateway.endpoints) : [];
  const visits = await visitEndpoints(endpoints, [], {
    names: [],
    ids: [{ kind: RECORD_KIND, id: recordId(controllerName) }],
  });
  return recordsIn(readingsOf(visits), controllerName);
}

function closedBy(rival: GatewayProxy, { isUsed }: Gateway<GatewayReader>, retryAfterMs?: number): Closed {
  const message = `GatewayProxy ${keyOf(rival.metadata)} leads to the same gateway, and writes to it`;
  const fix = 'Point every IngressClass of this gateway at one GatewayProxy, and delete the other.';
  return closed(
    isUsed ? blocked({ reason: 'GatewayShared', message, fix }, retryAfterMs) : converged(message, 'Unused'),
  );
}
