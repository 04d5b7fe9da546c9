import { expect, test } from 'vitest';

import { output } from '../../../sandbox/child.js';
import { packagePath } from '../../../sandbox/paths.js';

// It ends only once the heap has shrunk, and V8's own attempts at that are turned off.
const PROGRAM = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { shrinkHeapWhenIdle } from './engine/worker/idle-memory.ts';

  const stop = new AbortController();
  const shrinking = shrinkHeapWhenIdle(stop.signal);
  for (const burst of ['first', 'second']) {
    globalThis.objects = Array.from({ length: 1e6 }, (_, index) => ({ name: burst + index }));
    const peak = process.memoryUsage().heapTotal;
    globalThis.objects = undefined;
    while (process.memoryUsage().heapTotal > peak / 3) await sleep(200);
    console.log(burst);
  }
  stop.abort();
  await shrinking;
`;

test('an idle process gives back what each burst took', async ({ signal }) => {
  const args = ['--no-memory-reducer', '--import', 'tsx', '--input-type=module', '--eval', PROGRAM];
  const printed = await output({ file: process.execPath, args, env: {}, cwd: packagePath() }, { signal });
  expect(printed.trim().split('\n')).toEqual(['first', 'second']);
});
