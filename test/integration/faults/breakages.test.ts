import { readFileSync } from 'node:fs';

import { expect, test } from 'vitest';

import { packagePath } from '../../../sandbox/paths.js';
import { BREAKAGES } from '../../chaos/breakages.js';

test.for(BREAKAGES)('the mistake $name can still be put into the build', ({ file, from }) => {
  expect(readFileSync(packagePath('dist', file), 'utf8')).toMatch(from);
});
