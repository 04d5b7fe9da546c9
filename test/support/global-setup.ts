import { execFileSync } from 'node:child_process';

import { packagePath } from '../../sandbox/paths.js';
import { SANDBOX_PROGRAMS } from '../../sandbox/programs/catalog.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';

export default async function setup() {
  await ensurePrograms(SANDBOX_PROGRAMS, { onProgress: console.log });
  execFileSync(process.execPath, [packagePath('scripts', 'build.js')], { stdio: 'inherit' });
}
