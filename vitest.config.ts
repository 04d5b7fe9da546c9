import { availableParallelism } from 'node:os';

import { defineConfig } from 'vitest/config';

import { resolve } from './test/support/source-alias.js';

export default defineConfig({
  test: {
    // An integration file spends much of its time waiting, so one more file than cores keeps the cores busy.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    projects: [
      { resolve, test: { name: 'unit', include: ['test/unit/**/*.test.ts'], isolate: false, testTimeout: 60_000 } },
      // These replace the workflow SDK, which no other test may inherit.
      { resolve, test: { name: 'workflows', include: ['test/workflows/**/*.test.ts'], testTimeout: 60_000 } },
      {
        resolve,
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          // Each file has its own stack, so files can share the modules that a worker has loaded.
          isolate: false,
          globalSetup: 'test/support/global-setup.ts',
          // Limits on waiting, not on speed: a test goes on as soon as its condition holds.
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 200 } },
        },
      },
    ],
  },
});
