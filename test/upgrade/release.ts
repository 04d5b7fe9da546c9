import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

import { packagePath } from '../../sandbox/paths.js';
import { CacheEntry, defaultCacheFolder } from '../../sandbox/programs/cache.js';
import { sh } from '../package/programs.js';

/** The release whose promises today's build must keep. */
const COMMIT = '6dd0d01622e77843923e9be76e0984c474ca1ac3';
const version = COMMIT.slice(0, 7);

const entry = new CacheEntry(defaultCacheFolder(), { name: 'evenkeel', version, programs: ['evenkeel'], website: '' });

/** A file of the built release. */
export const releasePath = (...segments: string[]) => join(entry.pathOf('evenkeel'), '..', '..', ...segments);

/** Builds the release from this repository's history, with its own lock file, unless the cache has it. */
export default async function setup() {
  if (entry.complete) return;
  await sh(packagePath(), `git cat-file -e ${COMMIT}`).catch((cause: unknown) => {
    throw new Error(`this checkout lacks the commit ${version}: run "git fetch --unshallow"`, { cause });
  });
  console.log(`Building ${version}`);
  await entry.install(async (folder) => {
    mkdirSync(join(folder, 'bin'), { recursive: true });
    await sh(packagePath(), `git archive ${COMMIT} | tar -x -C "$RELEASE"`, { RELEASE: folder });
    await sh(folder, 'npm ci --include=dev --no-audit --no-fund --prefer-offline && npm run --silent build');
    await sh(folder, 'ln -s ../dist/cli/main.js bin/evenkeel');
  });
}
