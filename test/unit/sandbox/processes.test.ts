import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';

import { expect, onTestFinished, test, vi } from 'vitest';

import { Child, run } from '../../../sandbox/child.js';
import { packagePath } from '../../../sandbox/paths.js';
import { reservePort } from '../../../sandbox/ports.js';
import { shellWord } from '../../../sandbox/tools.js';
import { Workspace } from '../../../sandbox/workspace.js';
import { descendantsOf, survivors } from '../../support/processes.js';

const FOREVER = ['-e', 'setInterval(() => {}, 1000)'];

const neverReady = () => Promise.reject(new Error('not yet'));

function workspace(options = {}) {
  const created = new Workspace(options);
  onTestFinished(() => created.close());
  return created;
}

test('a child does not outlive a parent that is killed outright', async () => {
  const script = `import { Child } from './sandbox/child.ts';
    new Child({ file: 'sh', args: ['-c', 'sleep 600 & echo started; wait'], env: process.env }, 1);`;
  const args = ['--import', 'tsx', '--input-type=module', '-e', script];
  const parent = new Child({ file: process.execPath, args, env: { PATH: process.env.PATH }, cwd: packagePath() });
  await once(parent.process.stdout, 'data');
  const family = descendantsOf(parent.process.pid);
  expect(family).toContainEqual(expect.objectContaining({ command: expect.stringContaining('sleep 600') }));

  await parent.stop('SIGKILL');

  await expect.poll(() => survivors(family), { timeout: 30_000 }).toEqual([]);
});

test('a command that cannot be started fails its caller, and not the process', async () => {
  const command = { file: 'true', args: [], env: {}, cwd: workspace().path('missing') };
  await expect(run(command)).rejects.toThrow('ENOENT');
});

test('a program that ends while starting fails the start with its last words', async () => {
  const onCrash = vi.fn();
  const args = ['-c', 'echo bad flag >&2; exit 2'];
  const service = workspace({ onCrash }).service({ name: 'server', file: 'sh', args, probe: neverReady });

  await expect(service.start()).rejects.toThrow('server exited with code 2. Its log ends:\nbad flag');
  expect(onCrash).toHaveBeenCalledOnce();
});

test('closing a workspace ends a start-up, removes the folder, and lets nothing else start', async () => {
  const onCrash = vi.fn();
  const space = workspace({ onCrash });
  const service = space.service({ name: 'server', file: process.execPath, args: FOREVER, probe: neverReady });
  const starting = service.start().catch((error) => error.message);

  await space.close();

  expect(await starting).toBe('the sandbox has been stopped');
  await expect(service.start()).rejects.toThrow('the sandbox has been stopped');
  expect([service.running, existsSync(space.folder)]).toEqual([false, false]);
  expect(onCrash).not.toHaveBeenCalled();
});

test('a port that is in use is passed over', async () => {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  expect(await reservePort(server.address().port)).not.toBe(server.address().port);
});

test('a reserved port is passed over even while nothing listens on it', async () => {
  const port = await reservePort();

  expect(await reservePort(port)).not.toBe(port);
});

test.each(['/tmp/plain', '', "it's a $HOME `id` \\ *;\n"])('a shell reads %j back from its word', (text) => {
  expect(execFileSync('sh', ['-c', `printf '[%s]' ${shellWord(text)}`], { encoding: 'utf8' })).toBe(`[${text}]`);
});
