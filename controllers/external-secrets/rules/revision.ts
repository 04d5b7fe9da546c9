import { digestOf } from '../../../engine/rules/digest.js';
import { hasFinalizer } from '../../../engine/rules/kubernetes/object.js';
import { settingsOf } from './annotations.js';
import { FORCE_SYNC } from './child.js';
import type { Parent } from './resources.js';

/** Changes with anything on the parent that changes its goal, and with none of our own writes. */
export function revisionOf(parent: Parent | undefined): string {
  if (!parent) return 'none';
  const { uid, generation, deletionTimestamp, annotations } = parent.metadata;
  const settings = [annotations?.[FORCE_SYNC], ...settingsOf(parent).sort()];
  return digestOf(uid, generation, deletionTimestamp, hasFinalizer(parent, 'orphan'), settings);
}
