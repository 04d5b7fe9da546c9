import { defineConfig } from 'vitest/config';

import { resolve } from '../support/source-alias.js';

export default defineConfig({
  resolve,
  test: {
    include: ['test/package/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts', 'test/package/programs.ts'],
    // The chart's test spends most of its time waiting for a token to be read again.
    maxWorkers: 3,
    testTimeout: 600_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 180_000, interval: 250 } },
  },
});
