import { readFileSync } from 'node:fs';

import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { qualifiedName } from '../../../engine/rules/kubernetes/resource.js';
import { packagePath } from '../../../sandbox/paths.js';

test('the Role for CI reads every kind that a controller does but Secrets, and writes nothing', () => {
  const documents = loadAll(readFileSync(packagePath('deploy', 'ci', 'role.yaml'), 'utf8'));
  const { rules } = documents.find(({ kind }) => kind === 'ClusterRole');
  const granted = rules.flatMap(({ apiGroups: [group], resources }) =>
    resources.map((plural) => qualifiedName({ group, plural })),
  );
  const read = EVENKEEL.controllers.flatMap(({ kinds, related }) => [
    ...kinds.map(({ resource }) => resource),
    ...related,
  ]);

  expect(new Set([...granted, 'secrets'])).toEqual(new Set([...read.map(qualifiedName), 'pods']));
  expect(granted).not.toContain('secrets');
  expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
});
