import { z } from 'zod';

export const EVENKEEL = 'Evenkeel';

export const figureSchema = z.object({
  work: z.string(),
  unit: z.string(),
  /** By side, one sample for each round. */
  samples: z.record(z.string(), z.array(z.number())),
  /** Evenkeel's median may be at most this many times another side's, or, with no side, at most this. */
  targets: z.array(z.object({ side: z.string().optional(), atMost: z.number() })),
});

export type Figure = z.infer<typeof figureSchema>;
export type Target = Figure['targets'][number];

export function figure(work: string, unit: string, ...targets: Target[]): Figure {
  return { work, unit, samples: {}, targets };
}

export function addSample({ samples }: Figure, side: string, value: number): void {
  (samples[side] ??= []).push(value);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  const middle = sorted.slice(Math.floor((sorted.length - 1) / 2), Math.floor(sorted.length / 2) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

/** The least value that this share of them does not exceed. */
export function percentile(percent: number, values: number[]): number {
  return values.toSorted((left, right) => left - right)[Math.ceil((percent * values.length) / 100) - 1] ?? NaN;
}

export interface Verdict extends Target {
  /** A ratio when the target names a side. */
  value: number;
  isMet: boolean;
}

/** Targets against a side that did not run are left out. */
export function verdictsOf({ samples, targets }: Figure): Verdict[] {
  return targets.flatMap((target) => {
    const [ours, theirs] = [samples[EVENKEEL], target.side === undefined ? [1] : samples[target.side]];
    if (!ours || !theirs) return [];
    const value = median(ours) / median(theirs);
    return [{ ...target, value, isMet: value <= target.atMost }];
  });
}

export function formatFigure(subject: Figure): string {
  const verdicts = verdictsOf(subject);
  const lines = Object.entries(subject.samples).map(([side, values]) => {
    const spread = values.length > 1 ? `(${round(Math.min(...values))} to ${round(Math.max(...values))})` : '';
    const judged = verdicts
      .filter((verdict) => (verdict.side ?? EVENKEEL) === side)
      .map(({ side: other, value, atMost, isMet }) => {
        const ratio = other === undefined ? '' : `ratio ${value.toFixed(2)}, `;
        return `${ratio}at most ${atMost}: ${isMet ? 'met' : 'MISSED'}`;
      });
    const amount = amountOf(round(median(values)), subject.unit);
    return `  ${side.padEnd(34)}${amount.padStart(14)} ${spread.padEnd(20)}${judged.join('; ')}`.trimEnd();
  });
  return [subject.work, ...lines].join('\n');
}

/** A unit that ends in "s" is a plural, but for milliseconds. */
function amountOf(value: number, unit: string): string {
  return `${value} ${value === 1 && unit !== 'ms' ? unit.replace(/s$/, '') : unit}`;
}

function round(value: number): number {
  return Number(value.toPrecision(3));
}
