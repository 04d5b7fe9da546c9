import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { startSandbox, waitFor } from 'evenkeel/testing';

const sandbox = await startSandbox({ program: 'dist/main.js', crds: ['crds'] });
after(sandbox.stop);

test('a ConfigMap is kept in each selected namespace, and in no other', async () => {
  const { cluster } = sandbox;
  await sandbox.start();
  await sandbox.kubectl('apply', '-f', 'example.yaml');

  await waitFor('the copy in team-a', async () => {
    assert.deepEqual((await cluster.get('ConfigMap/team-a/proxy'))?.data, { url: 'http://proxy.example.com:3128' });
  });
  assert.equal(await cluster.get('ConfigMap/team-b/proxy'), undefined);

  await cluster.patch('Namespace/team-a', { metadata: { labels: { proxy: null } } });
  await waitFor('the copy to go', async () => {
    assert.equal(await cluster.get('ConfigMap/team-a/proxy'), undefined);
  });
});
