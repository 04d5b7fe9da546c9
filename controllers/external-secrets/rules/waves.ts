import type { KubeObject } from 'evenkeel';
import { type Matcher, parsePortion, parseSelector, type Portion, portionOf } from 'evenkeel/engine';

import { parseDuration } from '../../../util/duration.js';
import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { compareText, quote } from '../../../util/text.js';

export const WAVES = 'evenkeel.dev/waves';
export const WAVE_FIRST = 'evenkeel.dev/wave-first';
export const WAVE_WAIT = 'evenkeel.dev/wave-wait';

export interface Waves {
  /** Each entry says how many namespaces have the change once that wave is done. */
  totals: Portion[];
  goesFirst: Matcher;
  waitMs: number;
}

/** The value is `undefined` when the parent asks for no waves. */
export function wavesOf({ metadata }: KubeObject): Parsed<Waves | undefined> {
  const { [WAVES]: sizes, [WAVE_FIRST]: first = '', [WAVE_WAIT]: pause = '0' } = metadata.annotations ?? {};
  if (sizes === undefined) return accepted(undefined);

  const totals: Portion[] = [];
  for (const size of sizes.split(',')) {
    const portion = parsePortion(size);
    if (!portion.ok) return refused(`${WAVES}: ${portion.error}`);
    const { amount, percent } = portion.value;
    if (amount === 0 || totals.some((earlier) => earlier.percent === percent && earlier.amount >= amount)) {
      return refused(`${WAVES}: ${quote(size.trim())} adds nothing: each entry is a running total, as in "1,10%,100%"`);
    }
    totals.push(portion.value);
  }
  const goesFirst = parseSelector(first);
  if (!goesFirst.ok) return refused(`${WAVE_FIRST}: ${goesFirst.error}`);
  const wait = parseDuration(pause.trim());
  if (!wait.ok) return refused(`${WAVE_WAIT}: ${wait.error}`);
  if (wait.value < 0) return refused(`${WAVE_WAIT}: ${quote(pause)} is negative`);
  return accepted({ totals, goesFirst: goesFirst.value, waitMs: wait.value });
}

/** Splits namespaces into waves, of which none is empty. The last takes whatever the annotation leaves. */
export function splitIntoWaves({ totals, goesFirst }: Waves, namespaces: KubeObject[]): string[][] {
  const rank = ({ metadata }: KubeObject): number => (goesFirst(metadata.labels) ? 0 : 1);
  const names = namespaces
    .toSorted((left, right) => rank(left) - rank(right) || compareText(left.metadata.name, right.metadata.name))
    .map(({ metadata }) => metadata.name);

  const waves: string[][] = [];
  let start = 0;
  for (const total of [...totals.map((portion) => Math.ceil(portionOf(portion, names.length))), names.length]) {
    const end = Math.min(total, names.length);
    if (end > start) waves.push(names.slice(start, end));
    start = Math.max(start, end);
  }
  return waves;
}
