import { Session } from 'node:inspector/promises';
import { getHeapStatistics } from 'node:v8';

import { wait } from '../../util/wait.js';

const CHECK_MS = 1000;

/** The share of a second in which an idle process is still at work, on probes and watches. */
const IDLE_UTILIZATION = 0.03;

/** A collection stops the process for about a tenth of a second, so it waits until the heap has grown this much. */
const WORTHWHILE_BYTES = 24e6;

/**
 * Gives back the memory that a sweep or a burst took, once the process is idle. V8 would keep the room that it grew
 * to, which is up to twice what is in use. Capping that room instead would slow every burst.
 */
export async function shrinkHeapWhenIdle(signal: AbortSignal): Promise<void> {
  let leastBytes = 0;
  let mark = performance.eventLoopUtilization();
  while (await wait(CHECK_MS, signal)) {
    const isIdle = performance.eventLoopUtilization(mark).utilization < IDLE_UTILIZATION;
    if (isIdle && heapBytes() > leastBytes + WORTHWHILE_BYTES) {
      await collectGarbage();
      leastBytes = heapBytes();
    }
    leastBytes = Math.min(leastBytes, heapBytes());
    mark = performance.eventLoopUtilization();
  }
}

function heapBytes(): number {
  return getHeapStatistics().total_physical_size;
}

/** Unlike `gc()`, this needs no flag, and also compacts and shrinks the heap. A session in this process opens no port. */
async function collectGarbage(): Promise<void> {
  const session = new Session();
  session.connect();
  try {
    await session.post('HeapProfiler.collectGarbage');
  } finally {
    session.disconnect();
  }
}
