import { accepted, type Parsed, refused } from '../../util/parsed.js';
import { quote } from '../../util/text.js';

/** A count, or a percentage of some total. */
export interface Portion {
  amount: number;
  percent: boolean;
}

export function parsePortion(text: string): Parsed<Portion> {
  const [, digits, sign] = /^(\d{1,9})(%?)$/.exec(text.trim()) ?? [];
  const portion = { amount: Number(digits), percent: sign === '%' };
  if (digits === undefined || (portion.percent && portion.amount > 100)) {
    return refused(`${quote(text)} is neither a count such as 5 nor a percentage from 0% to 100%`);
  }
  return accepted(portion);
}

/** Not rounded: a limit rounds down, and a wave up. */
export function portionOf({ amount, percent }: Portion, total: number): number {
  return percent ? (amount * total) / 100 : amount;
}
