import { execFileSync } from 'node:child_process';

import { packagePath } from '../../sandbox/paths.js';
import { SANDBOX_PROGRAMS } from '../../sandbox/programs/catalog.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';

export default async function setup() {
  await ensurePrograms(SANDBOX_PROGRAMS, { onProgress: console.log });
  execFileSync('npm', ['run', '--silent', '--if-present', 'build'], { cwd: packagePath(), stdio: 'inherit' });
}
