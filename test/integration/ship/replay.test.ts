import { readFileSync } from 'node:fs';

import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { SWEEP_KIND, workflowTypeOf } from '../../../engine/rules/run.js';
import { kindsOf } from '../../../engine/worker/installation.js';
import { packagePath } from '../../../sandbox/paths.js';
import { readHistories } from '../../replay/histories.js';

// This needs the built bundle, and no server.
const bundle = readFileSync(packagePath('dist', 'workflow-bundle.js'), 'utf8');
const histories = readHistories();
Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
});

async function failuresOf(code: string, replayed = histories) {
  const results = [];
  for await (const result of Worker.runReplayHistories({ workflowBundle: { code } }, replayed)) results.push(result);
  expect(results).toHaveLength(replayed.length);
  return results.flatMap(({ error }, index) =>
    error ? [`${replayed[index].file}: ${error.name}: ${error.message}`] : [],
  );
}

test('every workflow type has a finished run on record, and every kind a blocked one that is still open', () => {
  const kinds = EVENKEEL.controllers.flatMap(kindsOf);
  const wanted = [
    ...[SWEEP_KIND, ...kinds].map((kind) => `${workflowTypeOf(kind)}/completed-`),
    ...kinds.map((kind) => `${workflowTypeOf(kind)}/open-blocked-`),
  ];
  expect(wanted.filter((prefix) => !histories.some(({ file }) => file.startsWith(prefix)))).toEqual([]);
});

test('the workflows replay every recorded history', async () => {
  expect(await failuresOf(bundle), 'see "Changing a workflow" in CONTRIBUTING.md').toEqual([]);
});

test('replay fails once a step is renamed', async () => {
  const sweeps = histories.filter(({ file }) => file.startsWith('sweep/completed-'));
  const failures = await failuresOf(bundle.replaceAll('.sweepController(', '.renamed('), sweeps);

  expect(failures).toEqual(sweeps.map(() => expect.stringContaining('DeterminismViolationError')));
});
