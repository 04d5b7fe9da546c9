import { setTimeout as sleep } from 'node:timers/promises';

import type { Scene } from './scene.js';

const SAMPLE_MS = 5000;
const MIB = 2 ** 20;

/** A series has levelled off if its last quarter is within a quarter of its second, plus `slack`. */
const SERIES = [
  { name: 'resident memory (MiB)', metric: 'process_resident_memory_bytes', unit: MIB, slack: 0 },
  { name: 'heap (MiB)', metric: 'nodejs_heap_size_used_bytes', unit: MIB, slack: 10 },
  { name: 'open files and sockets', metric: 'process_open_fds', unit: 1, slack: 10 },
  { name: 'timers, sockets and requests', metric: 'nodejs_active_resources_total', unit: 1, slack: 10 },
  { name: 'wake queue', metric: 'evenkeel_wake_queue_length', unit: 1, slack: 5 },
];

export function median(values: number[]) {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length / 2)];
}

/** Samples the product's own metrics until `ended`, prints each quarter's median, and returns what kept growing. */
export async function watchResources({ replicas: [replica] }: Scene, ended: AbortSignal) {
  const samples: string[] = [];
  while (!ended.aborted) {
    // A frozen process gives no sample.
    await replica.metrics().then(
      (text) => samples.push(text),
      () => undefined,
    );
    await sleep(SAMPLE_MS, undefined, { signal: ended }).catch(() => undefined);
  }

  console.log('Medians of each quarter of the soak:');
  return SERIES.flatMap(({ name, metric, unit, slack }) => {
    const values = samples.flatMap((text) => new RegExp(`^${metric} (.+)$`, 'm').exec(text)?.[1] ?? []).map(Number);
    if (values.length < 4) return `${metric} was seen only ${values.length} times`;
    const quarters = [0, 1, 2, 3].map((index) =>
      Math.round(median(values.slice((index * values.length) / 4, ((index + 1) * values.length) / 4)) / unit),
    );
    console.log(`  ${name.padEnd(30)}${quarters.map((value) => String(value).padStart(6)).join('')}`);
    return quarters[3] > quarters[1] * 1.25 + slack ? `${name} kept growing: ${quarters.join(', ')}` : [];
  });
}
