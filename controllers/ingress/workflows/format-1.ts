import type { Problem } from 'evenkeel';
import type { Scope } from 'evenkeel/engine';
import type { Outcome, Pass } from 'evenkeel/workflow';

import type { GatewayActivities, Probed } from '../gateway/activities/activities.js';
import type { Closed } from '../gateway/activities/open.js';
import type { Synced } from '../gateway/activities/sync-gateway.js';
import { withKind } from '../gateway/rules/scope.js';
import type { GatewayMemory, GatewayProgress } from './gateway-progress.js';

// What it takes to replay a gateway's run of format 1. Its endpoint changes came as scope keys, its steps' results
// had no `type`, and an owner was always an Ingress.

const MOST_URGENT = 50;

type SyncedInFormat1 = Omit<Synced, 'type' | 'faults'> & { faults: { ingress: string; problem: Problem }[] };

export function isNodesKey(key: string): boolean {
  return /^(?:nodes|backend|slices):/.test(key);
}

/** Schedules the step that such keys led to in format 1. That step now only tells the run to sync everything. */
export async function serveNodesKeys(
  pass: Pass<GatewayActivities, GatewayMemory>,
  progress: GatewayProgress,
  { keys, everything }: Scope,
): Promise<Outcome | undefined> {
  const isLeftToSync = everything && keys.filter((key) => key.startsWith('nodes:')).length > MOST_URGENT;
  if (isLeftToSync || !keys.some((key) => /^(?:nodes|backend):/.test(key))) return undefined;
  const result = await pass.long('refresh nodes').refreshGatewayNodes();
  if ('state' in result) return result;
  pass.record(result.changes);
  progress.noteOutages(result.outages);
  if (result.unsettled === 'too many') progress.add({});
  else if (result.unsettled.length > 0) progress.add({ owners: result.unsettled.map(withKind) });
  return undefined;
}

export function upgradeProbed(result: Probed | Closed | Omit<Probed, 'type'> | Outcome): Probed | Closed {
  if ('type' in result) return result;
  return 'state' in result ? { type: 'closed', outcome: result } : { type: 'probed', ...result };
}

export function upgradeSynced(result: Synced | Closed | SyncedInFormat1 | Outcome): Synced | Closed {
  if ('type' in result) return result;
  if ('state' in result) return { type: 'closed', outcome: result };
  return {
    ...result,
    type: 'synced',
    faults: result.faults.map(({ ingress, problem }) => ({ owner: withKind(ingress), problem })),
    displaced: result.displaced.map(withKind),
    unfinished: result.unfinished.map(({ key, problem }) => ({ key: key && withKind(key), problem })),
  };
}
