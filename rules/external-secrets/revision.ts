import { digestOf } from '../digest.js';
import { MAX_DELETIONS } from '../engine/guard.js';
import { PAUSED, PAUSED_UNTIL } from '../engine/pause.js';
import { hasFinalizer } from '../kubernetes/object.js';
import { FORCE_SYNC } from './child.js';
import { ADOPT } from './goal.js';
import type { Parent } from './resources.js';
import { WAVE_FIRST, WAVE_WAIT, WAVES } from './waves.js';

const DECIDING_ANNOTATIONS = [FORCE_SYNC, PAUSED, PAUSED_UNTIL, MAX_DELETIONS, WAVES, WAVE_FIRST, WAVE_WAIT, ADOPT];

/** Changes with anything on the parent that changes its goal, and with none of our own writes. */
export function revisionOf(parent: Parent | undefined): string {
  if (!parent) return 'none';
  const { uid, generation, deletionTimestamp, annotations = {} } = parent.metadata;
  const deciding = DECIDING_ANNOTATIONS.map((key) => annotations[key]);
  return digestOf(uid, generation, deletionTimestamp, hasFinalizer(parent, 'orphan'), deciding);
}
