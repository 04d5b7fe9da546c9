import { createHash } from 'node:crypto';

import { parseDuration } from '../../../engine/rules/duration.js';
import { compareText } from '../../../engine/rules/text.js';
import { type Child, readinessOf } from './resources.js';

export type Health = 'ready' | 'syncing' | 'failing';

/**
 * What External Secrets Operator reports of a child as it is now. Its conditions name no generation. The only link
 * is `syncedResourceVersion`, which it sets after a good sync to the generation and a hash of the metadata.
 */
export function healthOf(child: Child): Health {
  const readiness = readinessOf(child);
  if (readiness === 'False') return 'failing';
  return readiness === 'True' && (hasSyncedCurrent(child) || neverSyncsAgain(child)) ? 'ready' : 'syncing';
}

function hasSyncedCurrent({ metadata, status }: Child): boolean {
  const [generation, hash = ''] = status?.syncedResourceVersion?.split('-') ?? [];
  const expected = createHash('sha3-224')
    .update(`{annotations:${goMap(metadata.annotations)} labels:${goMap(metadata.labels)}}`)
    .digest('hex');
  // A hash of another length is another version's, and leaves only the generation to go by.
  return generation === String(metadata.generation) && (hash === expected || hash.length !== expected.length);
}

/** The Operator does not act on a change to such a child, so a wave would wait for ever. */
function neverSyncsAgain({ spec = {} }: Child): boolean {
  if (spec.refreshPolicy === 'CreatedOnce') return true;
  if (spec.refreshPolicy === 'OnChange' || typeof spec.refreshInterval !== 'string') return false;
  const interval = parseDuration(spec.refreshInterval);
  return interval.ok && interval.value <= 0;
}

function goMap(map: Record<string, string> = {}): string {
  const entries = Object.entries(map).sort(([left], [right]) => compareText(left, right));
  return `map[${entries.map(([key, value]) => `${key}:${value}`).join(' ')}]`;
}
