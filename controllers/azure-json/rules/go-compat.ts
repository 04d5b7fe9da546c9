import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';

// CAPZ writes the same file, and one differing byte would start a write war. So we read and print values as Go does.

/** Stands for one byte of invalid UTF-8. No valid text holds a lone surrogate, so it cannot be taken for text. */
const INVALID_BYTE = '\udc80';

const UTF8_CHARACTER =
  /[^\x80-\xff]|[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]|([^])/g;

const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,3}))?$/;
const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const LARGEST_BINARY = 2n ** 63n - 1n;
const NANO = -9;

/** Returns what `json.MarshalIndent(value, "", "    ")` writes. */
export function marshalIndent(value: object): string {
  // An escaped backslash is matched too, so that a literal `\ud800` in the text is not taken for an escape.
  return JSON.stringify(value, null, 4).replace(/\\\\|\\ud[89a-f]..|[<>&\u2028\u2029]/g, (match) => {
    if (match === '\\\\') return match;
    return match.length > 1 ? '\\ufffd' : `\\u${match.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** Decodes UTF-8 for {@link marshalIndent}. Go replaces each bad byte, where Node replaces a whole bad sequence. */
export function goString(bytes: Buffer): string {
  return bytes
    .toString('latin1')
    .replace(UTF8_CHARACTER, (character, invalid) =>
      invalid === undefined ? Buffer.from(character, 'latin1').toString() : INVALID_BYTE,
    );
}

/** Returns the number with the fewest digits that reads back as the same 32 bits, which is how Go prints a `float32`. */
export function goFloat32(value: number): number {
  const single = Math.fround(Math.abs(value));
  if (single === 0 || !Number.isFinite(single)) return Math.fround(value);

  const [mantissa = '', exponent] = single.toExponential(100).split('e');
  const exact = mantissa.replace('.', '');
  for (let length = 1; ; length++) {
    const below = BigInt(exact.slice(0, length));
    const rest = exact.slice(length).replace(/0+$/, '');
    const isAboveNearer = rest === '5' ? below % 2n === 1n : rest > '5';
    const shortest = (isAboveNearer ? [below + 1n, below] : [below, below + 1n])
      .map((digits) => Number(`${digits.toString()}e${Number(exponent) - length + 1}`))
      .find((candidate) => Math.fround(candidate) === single);
    if (shortest !== undefined) return Math.sign(value) * shortest;
  }
}

/**
 * Reads a Kubernetes quantity as the same double that Go's `AsApproximateFloat64` gives, which is not always the
 * nearest. Go multiplies the digits by a power of ten, so `"1.2"` is 1.2000000000000002 and `"1200m"` is 1.2.
 */
export function parseQuantity(quantity: string | number): Parsed<number> {
  const text = String(quantity).trim();
  const [, sign, whole = '', fraction = '', binary, decimal = '', exponent] = QUANTITY.exec(text) ?? [];
  if (whole + fraction === '') return refused(`${quote(text)} is not a quantity such as 5, "1.5" or "1500m"`);

  const bits = binary ? 10 * ('KMGTPE'.indexOf(binary) + 1) : 0;
  const digits = BigInt(whole + fraction) << BigInt(bits);
  const power = (POWERS_OF_TEN[decimal] ?? Number(exponent ?? 0)) - fraction.length;
  if (digits === 0n) return accepted(0);

  // Go keeps the digits as written while it is sure that they fit in 64 bits, and otherwise counts billionths.
  const length = Math.max(1, whole.replace(/^0+/, '').length) + fraction.length;
  const fits = binary ? fraction === '' && length <= 14 - (bits * 3) / 10 : length <= 18 && power >= NANO;
  const magnitude = fits ? scaled(digits, power) : fromBillionths(digits, power, binary !== undefined);
  if (!Number.isFinite(magnitude)) return refused(`${quote(text)} is too large`);
  return accepted(sign === '-' ? -magnitude : magnitude);
}

function fromBillionths(digits: bigint, power: number, isCapped: boolean): number {
  const step = 10n ** BigInt(Math.abs(power - NANO));
  const billionths = power >= NANO ? digits * step : (digits + step - 1n) / step;
  return isCapped && billionths > LARGEST_BINARY * 10n ** 9n ? Number(LARGEST_BINARY) : scaled(billionths, NANO);
}

function scaled(digits: bigint, power: number): number {
  // Go's math.Pow10 multiplies two table entries, which rounds differently from one literal past 1e31.
  const low = power % 32;
  return Number(digits) * (Number(`1e${power - low}`) * Number(`1e${low}`));
}
