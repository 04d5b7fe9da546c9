import { APPROVAL, DELETION_LIMIT, GUARD_RECORD, hasFinalizer, PAUSED, PAUSED_UNTIL } from 'evenkeel/engine';

import { digestOf } from '../../../util/digest.js';
import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { closest } from '../../../util/suggest.js';
import { quote } from '../../../util/text.js';
import { FORCE_SYNC } from './child.js';
import type { Parent } from './resources.js';
import { WAVE_FIRST, WAVE_WAIT, WAVES } from './waves.js';

const PREFIX = 'evenkeel.dev/';

/** `true` lets the parent take over an ExternalSecret of the wanted name that has no controller. */
const ADOPT = 'evenkeel.dev/adopt';

const KNOWN = [ADOPT, DELETION_LIMIT, PAUSED, PAUSED_UNTIL, WAVES, WAVE_FIRST, WAVE_WAIT];

/** Returns a digest that changes whenever the parent asks for something else. Our own writes never change it. */
export function revisionOf(parent: Parent | undefined): string {
  if (!parent) return 'none';
  const { uid, generation, deletionTimestamp, annotations } = parent.metadata;
  const settings = [annotations?.[FORCE_SYNC], ...settingsOf(parent).sort()];
  return digestOf(uid, generation, deletionTimestamp, hasFinalizer(parent, 'orphan'), settings);
}

/** Reports a key that is nearly one of ours. If we ignored it, we would skip a pause, a limit or waves that were meant. */
export function misspelledAnnotationOf(parent: Parent): string | undefined {
  const names = KNOWN.map((key) => key.slice(PREFIX.length));
  for (const [key] of settingsOf(parent)) {
    const meant = KNOWN.includes(key) ? undefined : closest(key.slice(PREFIX.length), names);
    if (meant) return `annotation ${quote(key)}: did you mean ${PREFIX}${meant}?`;
  }
  return undefined;
}

export function parseAdopt({ metadata }: Parent): Parsed<boolean> {
  const text = metadata.annotations?.[ADOPT] ?? 'false';
  const word = text.trim().toLowerCase();
  if (word === 'true' || word === 'false') return accepted(word === 'true');
  return refused(`${ADOPT}: ${quote(text)} is neither true nor false`);
}

/** Returns the annotations under our prefix, except the two that a pass writes or removes itself. */
function settingsOf({ metadata }: Parent): [key: string, value: string][] {
  return Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(PREFIX) && key !== GUARD_RECORD && key !== APPROVAL,
  );
}
