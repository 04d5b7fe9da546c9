import { Counter, Gauge, type Registry } from 'prom-client';

import type { Mismatch } from './tracker.js';

/** Where one controller stands after a comparison. */
export interface Comparison {
  objects: number;
  unknownObjects: number;
  lasting: Mismatch[];
  pending: Mismatch[];
  /** Those of `lasting` that this comparison added. */
  lasted: Mismatch[];
}

export function isUnexplained(mismatch: Mismatch): boolean {
  return 'difference' in mismatch && mismatch.difference.correction === undefined;
}

export class ShadowMetrics {
  readonly #comparisons = new Map<string, Comparison & { time: number }>();
  readonly #differences: Counter;
  readonly #failures: Counter;

  constructor(registry: Registry) {
    const common = (name: string, help: string, labels: string[] = []) => ({
      name: `evenkeel_shadow_${name}`,
      help,
      labelNames: ['controller', ...labels],
      registers: [registry],
    });
    this.#differences = new Counter(common('differences_total', 'Unexplained differences that have come to last.'));
    this.#failures = new Counter(common('comparison_failures_total', 'Comparisons that could not be finished.'));

    const comparisons = this.#comparisons;
    type Sample = [value: number, labels?: Record<string, string>];
    const gauge = (
      config: ReturnType<typeof common>,
      samples: (comparison: Comparison & { time: number }) => Sample[],
    ) =>
      new Gauge({
        ...config,
        collect() {
          this.reset();
          for (const [controller, comparison] of comparisons) {
            for (const [value, labels] of samples(comparison)) this.inc({ controller, ...labels }, value);
          }
        },
      });

    gauge(common('differences', 'Lasting differences that no deliberate correction explains.'), ({ lasting }) => [
      [lasting.filter(isUnexplained).length],
    ]);
    gauge(common('pending_differences', 'Differences that are within the grace period.'), ({ pending }) => [
      [pending.filter((mismatch) => 'difference' in mismatch).length],
    ]);
    gauge(
      common('corrections', 'Lasting differences that are deliberate.', ['correction', 'reroutes']),
      ({ lasting }) =>
        lasting
          .flatMap((mismatch) => ('difference' in mismatch ? (mismatch.difference.correction ?? []) : []))
          .map(({ id, reroutes = false }) => [1, { correction: id, reroutes: String(reroutes) }]),
    );
    gauge(common('problems', 'Lasting reasons for which an object would not converge.', ['reason']), ({ lasting }) =>
      lasting.flatMap((mismatch): Sample[] =>
        'problem' in mismatch ? [[1, { reason: mismatch.problem.reason }]] : [],
      ),
    );
    gauge(common('objects', 'Objects in the latest comparison.'), ({ objects }) => [[objects]]);
    gauge(common('unknown_objects', 'Objects that could not be compared in full.'), ({ unknownObjects }) => [
      [unknownObjects],
    ]);
    gauge(common('last_comparison_timestamp_seconds', 'When a comparison last finished.'), ({ time }) => [
      [time / 1000],
    ]);
  }

  /** Starts the counters at zero, without which `increase()` would miss their first step. */
  begin(controller: string): void {
    for (const counter of [this.#differences, this.#failures]) counter.inc({ controller }, 0);
  }

  compared(controller: string, comparison: Comparison): void {
    this.#comparisons.set(controller, { ...comparison, time: Date.now() });
    this.#differences.inc({ controller }, comparison.lasted.filter(isUnexplained).length);
  }

  failed(controller: string): void {
    this.#failures.inc({ controller });
  }

  /** For a controller whose CRDs are gone. */
  forget(controller: string): void {
    this.#comparisons.delete(controller);
  }
}
