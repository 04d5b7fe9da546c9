import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Each integration file runs a cluster of its own, which takes about a core while it starts.
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], isolate: false, testTimeout: 60_000 } },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          globalSetup: 'test/support/global-setup.ts',
          // Limits on waiting, not on speed: a test goes on as soon as its condition holds.
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});
