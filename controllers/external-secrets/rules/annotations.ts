import { APPROVAL, GUARD_RECORD, MAX_DELETIONS } from '../../../engine/rules/guard.js';
import { PAUSED, PAUSED_UNTIL } from '../../../engine/rules/pause.js';
import { accepted, type Parsed, refused } from '../../../engine/rules/parsed.js';
import { closest } from '../../../engine/rules/suggest.js';
import { quote } from '../../../engine/rules/text.js';
import type { Parent } from './resources.js';
import { WAVE_FIRST, WAVE_WAIT, WAVES } from './waves.js';

const PREFIX = 'evenkeel.dev/';

/** `true` lets the parent take over an ExternalSecret of the wanted name that has no controller. */
const ADOPT = 'evenkeel.dev/adopt';

const KNOWN = [ADOPT, MAX_DELETIONS, PAUSED, PAUSED_UNTIL, WAVES, WAVE_FIRST, WAVE_WAIT];

/** The annotations under our prefix that people set, as opposed to those that a pass consumes or writes. */
export function settingsOf({ metadata }: Parent): [key: string, value: string][] {
  return Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(PREFIX) && key !== GUARD_RECORD && key !== APPROVAL,
  );
}

/** Names a key that is nearly one of ours. Ignoring it would skip the pause, the limit or the waves that were meant. */
export function misspellingIn(parent: Parent): string | undefined {
  const names = KNOWN.map((key) => key.slice(PREFIX.length));
  for (const [key] of settingsOf(parent)) {
    const meant = KNOWN.includes(key) ? undefined : closest(key.slice(PREFIX.length), names);
    if (meant) return `annotation ${quote(key)}: did you mean ${PREFIX}${meant}?`;
  }
  return undefined;
}

export function adoptsOf({ metadata }: Parent): Parsed<boolean> {
  const text = metadata.annotations?.[ADOPT] ?? 'false';
  const word = text.trim().toLowerCase();
  if (word === 'true' || word === 'false') return accepted(word === 'true');
  return refused(`${ADOPT}: ${quote(text)} is neither true nor false`);
}
