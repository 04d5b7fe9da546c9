import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { expect, test } from 'vitest';

import { packagePath } from '../../../sandbox/paths.js';
import { temporaryFolder } from '../../support/temporary-folder.js';

const LOCKED = {
  '': { version: '0.1.0' },
  'node_modules/left': { version: '2.0.0' },
  'node_modules/other-platform': { version: '1.0.0', optional: true },
};

/** Runs the script in a checkout of its own, where a stand-in for npm prints its arguments and exits with 7. */
function install({ installed, node = '>=20.19' }) {
  const root = temporaryFolder();
  const write = (path, json) => writeFileSync(join(root, path), JSON.stringify(json));
  cpSync(packagePath('scripts/install.js'), join(root, 'scripts/install.js'));
  writeFileSync(join(root, 'npm'), '#!/bin/sh\necho npm "$@"\nexit 7\n', { mode: 0o755 });
  write('package.json', { type: 'module', engines: { node } });
  write('package-lock.json', { packages: LOCKED });
  if (installed) {
    mkdirSync(join(root, 'node_modules/left'), { recursive: true });
    write('node_modules/.package-lock.json', { packages: installed });
  }
  return spawnSync(process.execPath, [join(root, 'scripts/install.js')], { env: { PATH: root }, encoding: 'utf8' });
}

test('packages that match the lock file are left alone', () => {
  expect(install({ installed: { 'node_modules/left': { version: '2.0.0' } } })).toMatchObject({
    status: 0,
    stdout: '',
  });
});

test.each([
  ['nothing is installed', undefined],
  ['a package is missing', {}],
  ['a package is outdated', { 'node_modules/left': { version: '1.0.0' } }],
])('npm ci runs when %s, and its failure is passed on', (_, installed) => {
  expect(install({ installed })).toMatchObject({ status: 7, stdout: expect.stringContaining('npm ci --include=dev') });
});

test('a Node that is too old is named before anything is installed', () => {
  const stderr = expect.stringContaining('needs Node 100.1 or later');
  expect(install({ node: '>=100.1' })).toMatchObject({ status: 1, stdout: '', stderr });
});
