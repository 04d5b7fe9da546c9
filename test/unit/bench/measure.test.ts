import { expect, onTestFinished, test } from 'vitest';

import { residentMegabytes } from '../../../bench/measure.js';
import { Workspace } from '../../../sandbox/workspace.js';

test('a side has no memory figure once one of its programs has ended', async () => {
  const workspace = new Workspace({});
  onTestFinished(() => workspace.close());
  const probe = () => Promise.resolve();
  const sidecar = workspace.service({ name: 'sidecar', file: 'sleep', args: ['600'], probe });
  const args = ['-c', 'echo no such CRD >&2; exit 1'];
  const controller = workspace.service({ name: 'controller', file: 'sh', args, probe });
  await sidecar.start();
  controller.launch();
  await controller.exited;

  expect(() => residentMegabytes(sidecar, controller)).toThrow(
    'controller ended before its memory was measured. Its log ends:\nno such CRD',
  );
  await expect.poll(() => residentMegabytes(sidecar), { timeout: 30_000 }).toBeGreaterThan(0);
});
