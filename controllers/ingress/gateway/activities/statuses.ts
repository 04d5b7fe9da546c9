import { Fault, type Problem } from 'evenkeel';
import {
  type Change,
  type ChangeSummary,
  hasStatus,
  keyOf,
  type KubeClient,
  metadataOf,
  summarize,
  targetOf,
} from 'evenkeel/engine';
import pMap from 'p-map';

import { ownerKey } from '../rules/owner.js';
import type { StatusChange } from '../rules/translation.js';

const CONCURRENCY = 32;

export interface StatusWrites {
  changes: ChangeSummary;
  /** Those that were not written. An object that changed since it was read has no problem: it only needs another look. */
  unwritten: { key: string; problem?: Problem }[];
}

/** Each write stands alone, so one object that cannot be written holds up no other. */
export async function writeStatuses(
  { kube, onPendingStatuses }: { kube: KubeClient; onPendingStatuses?: (count: number) => void },
  pending: readonly StatusChange[],
): Promise<StatusWrites> {
  const written: Change[] = [];
  const unwritten: StatusWrites['unwritten'] = [];
  const write = async ({ resource, object, status }: StatusChange) => {
    try {
      await kube.patchStatus(metadataOf(resource), object, status);
      written.push({ action: 'update', kind: `${resource.kind} status`, name: keyOf(object.metadata) });
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const key = ownerKey(targetOf(resource.kind, object.metadata));
      if (!hasStatus(error, 404)) unwritten.push({ key, problem: hasStatus(error, 409) ? undefined : error.report });
    } finally {
      onPendingStatuses?.(-1);
    }
  };
  onPendingStatuses?.(pending.length);
  await pMap(pending, write, { concurrency: CONCURRENCY });
  return { changes: summarize(written), unwritten };
}
