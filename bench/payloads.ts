import type { Stack } from '../sandbox/stack.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { withTemporal } from './runs.js';

/** An eighth of the 2 MB at which Temporal refuses a payload. */
const MOST_KILOBYTES = 256;

/** Looks through every history that a stack's Temporal holds. */
export function largestPayload(work: string, stack: Stack): Promise<Figure> {
  return withTemporal(stack, async (client) => {
    let bytes = 0;
    for await (const { history } of client.workflow.list().intoHistories()) bytes = Math.max(bytes, largestIn(history));
    const result = figure(`The largest payload ${work}`, 'kB', { atMost: MOST_KILOBYTES });
    addSample(result, EVENKEEL, bytes / 1000);
    return result;
  });
}

function largestIn(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  return typeof value === 'object' && value !== null ? Math.max(0, ...Object.values(value).map(largestIn)) : 0;
}
