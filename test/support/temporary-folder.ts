import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { onTestFinished } from 'vitest';

/** A folder that goes when the test ends. A concurrent test passes the `onTestFinished` of its context. */
export function temporaryFolder(onFinished = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-test-'));
  onFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
