import { defineConfig } from 'vitest/config';

import { resolve } from '../support/source-alias.js';

export default defineConfig({
  resolve,
  test: {
    include: ['test/upgrade/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts', 'test/upgrade/release.ts'],
    testTimeout: 180_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 40_000, interval: 200 } },
  },
});
