import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';

import { expect, onTestFinished, test } from 'vitest';

import { Child, output, run } from '../../../sandbox/child.js';
import { MAIN } from '../../../sandbox/evenkeel.js';
import { reservePort } from '../../../sandbox/ports.js';
import { fetchText } from '../../../sandbox/probe.js';
import { runTour } from '../../../sandbox/tour.js';
import { descendantsOf, survivors } from '../../support/processes.js';
import { temporaryFolder } from '../../support/temporary-folder.js';

function startSandbox(...args: string[]) {
  const folder = temporaryFolder();
  const env = { ...process.env, TMPDIR: folder };
  const child = new Child({ file: process.execPath, args: [MAIN, 'sandbox', ...args], env });
  onTestFinished(() => child.stop('SIGKILL').then(() => undefined));
  let printed = '';
  for (const stream of [child.process.stdout, child.process.stderr]) stream.on('data', (chunk) => (printed += chunk));
  return {
    exited: child.exited,
    printed: () => printed,
    processes: () => descendantsOf(child.process.pid),
    leftovers: () => readdirSync(folder),
    /** A terminal signals the whole process group. */
    pressCtrlC: () => process.kill(-child.process.pid, 'SIGINT'),
    async prints(text: string) {
      await expect.poll(() => !child.running || printed.includes(text), { timeout: 170_000 }).toBe(true);
      expect(printed).toContain(text);
    },
  };
}

/** Makes sure that a port is taken, by us if by nobody else. */
async function occupy(port: number) {
  // Another sandbox may have reserved the port and be about to listen on it.
  if ((await reservePort(port)) !== port) return;
  const server = createServer((socket) => socket.destroy());
  await new Promise((settle) => server.on('error', settle).listen(port, '127.0.0.1', settle));
  onTestFinished(() => void server.close());
}

test('with its usual ports taken and another sandbox beside it, it does all that it prints, until Ctrl-C', async () => {
  await Promise.all([7233, 8233].map(occupy));
  const [sandbox, second] = [startSandbox(), startSandbox('--check')];
  await sandbox.prints('Press Ctrl-C');
  expect(await second.exited, second.printed()).toMatchObject({ code: 0 });
  await expect.poll(second.printed).toContain('Converged: ClusterExternalSecret/registry-credentials');
  expect(second.leftovers()).toEqual([]);

  const [, ui] = /^Temporal UI +(\S+)$/m.exec(sandbox.printed());
  expect(await fetchText(ui)).toContain('<html');

  const hints = sandbox
    .printed()
    .split('Things to try')[1]
    .match(/^ {2}.+$/gm);
  const script = [...hints, 'kubectl get externalsecrets --all-namespaces'].join('\n');
  const pasted = await output({ file: '/bin/sh', args: ['-ec', script], env: { PATH: '/usr/bin:/bin' } });
  expect(pasted).toMatch(/^payments +registry-credentials.*\nsearch +registry-credentials/m);

  const processes = sandbox.processes();
  sandbox.pressCtrlC();

  expect(await sandbox.exited).toMatchObject({ code: 0 });
  await expect.poll(() => survivors(processes)).toEqual([]);
  expect(sandbox.leftovers()).toEqual([]);
});

test.each([
  ['Ctrl-C', (sandbox) => sandbox.pressCtrlC(), 130, 'Stopped the sandbox'],
  ['a crash', (_, server) => process.kill(server.pid, 'SIGKILL'), 1, 'kube-apiserver was ended by SIGKILL'],
])('%s during the start fails the check and leaves nothing behind', async (_, interrupt, code, message) => {
  const sandbox = startSandbox('--check');
  const apiServer = () => sandbox.processes().find(({ command }) => /^\S*kube-apiserver /.test(command));
  await expect.poll(apiServer).toBeDefined();
  const processes = sandbox.processes();

  interrupt(sandbox, apiServer());

  expect(await sandbox.exited).toMatchObject({ code });
  await expect.poll(sandbox.printed).toContain(message);
  await expect.poll(() => survivors(processes)).toEqual([]);
  expect(sandbox.leftovers()).toEqual([]);
});

test('the check fails with the reason of an example that does not converge', async () => {
  const check = () => Promise.reject(new Error('its store is missing'));
  const demos = [
    { name: 'stuck', crds: ['external-secrets'], start: () => ({ examples: [], check, hints: () => [] }) },
  ];
  const { signal } = new AbortController();

  const tour = runTour({ check: true, demos, timeoutMs: 0, signal, print: () => undefined });

  await expect(tour).rejects.toThrow(/the stuck example: its store is missing\nEvenkeel's log ends/);
});

test('without the service nothing is written until the user takes over with the printed command', async () => {
  const sandbox = startSandbox('--without-service');
  await sandbox.prints('Press Ctrl-C');
  const [plan, shadow, takeOver] = sandbox.printed().match(/^ {2}\S+evenkeel .+$/gm) ?? [];
  const paste = (command = '') => ({
    file: '/bin/sh',
    args: ['-c', `exec ${command}`],
    env: { PATH: '/usr/bin:/bin' },
  });
  expect(await run(paste(plan))).toMatchObject({ code: 1, stdout: expect.stringContaining('create ExternalSecret') });

  const shadowing = new Child(paste(shadow));
  let log = '';
  shadowing.process.stdout?.on('data', (chunk: Buffer) => (log += chunk.toString()));
  onTestFinished(async () => void (await shadowing.stop('SIGKILL')));
  await expect.poll(() => log).toContain('unexplained difference');

  const service = new Child(paste(takeOver));
  onTestFinished(async () => void (await service.stop('SIGKILL')));
  await expect.poll(async () => (await run(paste(plan))).code, { interval: 1000 }).toBe(0);

  sandbox.pressCtrlC();
  expect(await sandbox.exited).toMatchObject({ code: 0 });
});
