import { accepted, type Parsed, refused } from '../../../engine/rules/parsed.js';
import { quote } from '../../../engine/rules/text.js';

const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,3}))?$/;
const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const LARGEST_BINARY = 2n ** 63n - 1n;
const NANO = -9;

/**
 * Reads a Kubernetes quantity as the very double that Go's `AsApproximateFloat64` gives, which is not always the
 * nearest: it multiplies the digits by a power of ten, so `"1.2"` is 1.2000000000000002 and `"1200m"` is 1.2.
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
