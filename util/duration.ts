import { accepted, type Parsed, refused } from './parsed.js';
import { quote } from './text.js';

const NANOSECONDS = new Map([
  ['ns', 1n],
  ['us', 1_000n],
  ['\u00b5s', 1_000n],
  ['\u03bcs', 1_000n],
  ['ms', 1_000_000n],
  ['s', 1_000_000_000n],
  ['m', 60_000_000_000n],
  ['h', 3_600_000_000_000n],
]);

const LONGEST = 2n ** 63n - 1n;

/** Reads a duration in Go's syntax (`90s`, `1h30m`, `.5s`) as nanoseconds. */
export function parseNanoseconds(text: string): Parsed<bigint> {
  const negative = text.startsWith('-');
  const unsigned = text.replace(/^[+-]/, '');
  if (unsigned === '0') return accepted(0n);

  const term = /(\d*)(?:\.(\d*))?([^\d.]*)/y;
  let total = 0n;
  do {
    const [, whole = '', fraction = '', unitName = ''] = term.exec(unsigned) ?? [];
    const unit = NANOSECONDS.get(unitName);
    if (unit === undefined || whole + fraction === '') {
      return refused(`${quote(text)} is not a duration such as 90s or 1h30m (units: ns, us, ms, s, m, h)`);
    }
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  } while (term.lastIndex < unsigned.length);

  if (total > LONGEST + (negative ? 1n : 0n)) return refused(`${quote(text)} is longer than 292 years`);
  return accepted(negative ? -total : total);
}

/** Reads a duration in Go's syntax as milliseconds. */
export function parseDuration(text: string): Parsed<number> {
  const nanoseconds = parseNanoseconds(text);
  return nanoseconds.ok ? accepted(Number(nanoseconds.value) / 1e6) : nanoseconds;
}

/** Rounds for a reader, to at most two units: `250ms`, `15s`, `2m30s`, `3d4h`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))}ms`;
  const seconds = Math.round(milliseconds / 1000);
  const parts: [number, string][] = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ];
  const largest = parts.findIndex(([amount]) => amount > 0);
  return parts
    .slice(largest, largest + 2)
    .filter(([amount]) => amount > 0)
    .map(([amount, unit]) => `${amount}${unit}`)
    .join('');
}
