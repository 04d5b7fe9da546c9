import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

import { expect, test } from 'vitest';

import { packagePath } from '../../../sandbox/paths.js';

/** The packages that loading a module loads. A dynamic import, or one of types alone, loads nothing. */
function packagesLoadedBy(entry: string) {
  const [files, packages] = [new Set([entry]), new Set<string>()];
  for (const file of files) {
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(
      /^(?:import|export) (?!type )[^;'=]*?'([^']+)';$/gm,
    )) {
      if (specifier.startsWith('.')) files.add(join(dirname(file), specifier.replace(/\.js$/, '.ts')));
      else if (!specifier.startsWith('node:')) packages.add(specifier);
    }
  }
  return [...packages].sort();
}

test("--help loads none of the worker's libraries", () => {
  expect(packagesLoadedBy(packagePath('cli', 'main.ts'))).toEqual(['commander', 'yaml', 'zod']);
});

test.for(['pause', 'approve', 'release'])('%s loads nothing of Temporal', (action) => {
  expect(packagesLoadedBy(packagePath('cli', 'actions', `${action}.ts`)).join()).not.toContain('@temporalio');
});
