import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

import { expect, test } from 'vitest';

import { useSandbox } from '../../../support/sandbox.js';

const CHECKSUM = 'example.com/checksum';
const sandbox = useSandbox();

test('a fourth controller gets the sweep, the watcher, pauses and hand-over from one line of registration', async () => {
  const { cluster, client } = sandbox;
  const metadata = { namespace: 'default', name: 'settings', annotations: { [CHECKSUM]: '' } };
  const configMap = await cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { a: '1' } });
  const stored = async () => (await cluster.get(configMap)).metadata.annotations[CHECKSUM];
  const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
  const ask = (workflowType: string) =>
    client.workflow.execute(workflowType, {
      taskQueue: 'evenkeel',
      workflowId: sandbox.uniqueName(),
      args: [{ namespace: 'default', name: 'settings' }],
    });

  const evenkeel = sandbox.workspace.service({
    name: 'with-checksum',
    file: process.execPath,
    args: [
      '--import',
      createRequire(import.meta.url).resolve('tsx'),
      fileURLToPath(new URL('main.ts', import.meta.url)),
    ],
    env: { ...sandbox.env, EVENKEEL_CONTROLLERS: 'checksum' },
    probe: async () => expect(await stored()).toBe(sha256('{"a":"1"}')),
  });
  await evenkeel.start();

  await cluster.patch(configMap, { data: { a: '2' } });
  await expect.poll(stored).toBe(sha256('{"a":"2"}'));

  await cluster.patch(configMap, { metadata: { annotations: { 'evenkeel.dev/paused': 'testing' } }, data: { a: '3' } });
  expect(await ask('reconcileConfigMap')).toMatchObject({ controller: 'checksum', state: 'Paused' });
  expect(await stored()).toBe(sha256('{"a":"2"}'));

  const other = await client.workflow.execute('reconcileClusterExternalSecret', {
    taskQueue: 'evenkeel',
    workflowId: 'ask',
    args: [{ name: 'any' }],
  });
  expect(other).toMatchObject({ state: 'Blocked', reason: 'ControllerOff' });
});
