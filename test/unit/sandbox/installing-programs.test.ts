import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';

import { expect, onTestFinished, test } from 'vitest';

import { ensurePrograms } from '../../../sandbox/programs/ensure.js';
import { temporaryFolder } from '../../support/temporary-folder.js';

const PROGRAM = '#!/bin/sh\necho released\n';

const sha256 = (content) => createHash('sha256').update(content).digest('hex');

const runs = (file) => execFileSync(file, { encoding: 'utf8' }).trim();

/** A machine with an empty PATH and cache, and a loopback stand-in for the release server of `widget`. */
async function machine(files = {}, download = {}) {
  const root = temporaryFolder();
  const [searchPath, cache] = [join(root, 'bin'), join(root, 'cache')];
  mkdirSync(searchPath);
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    const file = files[request.url];
    if (typeof file === 'function') file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const base = `http://127.0.0.1:${server.address().port}`;
  const { file = 'widget', member } = download;
  const release = () => ({ url: `${base}/${file}`, checksumsUrl: `${base}/sums`, member });
  const catalog = [{ name: 'widget-tools', version: '1.2.3', programs: ['widget'], website: 'its website', release }];
  return {
    root,
    cache,
    requests,
    ensure: async (options = {}) =>
      (await ensurePrograms(['widget'], { searchPath, cache, catalog, ...options })).widget,
    putOnPath: (name, script) => writeFileSync(join(searchPath, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 }),
  };
}

const released = () => ({ '/widget': PROGRAM, '/sums': sha256(PROGRAM) });

/** Stands in for a conda client: the program that it installs prints the arguments that the client got. */
const CONDA_STAND_IN = `mkdir -p "$5/bin"; printf '#!/bin/sh\\necho %s\\n' "$*" > "$5/bin/widget"; chmod +x "$5/bin/widget"`;

test('a program on PATH is used as it is', async () => {
  const { ensure, putOnPath, cache } = await machine(released());
  putOnPath('widget', 'echo mine');
  putOnPath('micromamba', CONDA_STAND_IN);

  expect(runs(await ensure())).toBe('mine');
  expect(existsSync(cache)).toBe(false);
});

test.each(['micromamba', 'mamba', 'conda'])('%s installs the pinned version from conda-forge alone', async (client) => {
  const { ensure, putOnPath, requests } = await machine(released());
  putOnPath(client, CONDA_STAND_IN);

  expect(runs(await ensure())).toContain('--override-channels --channel conda-forge widget-tools==1.2.3');
  expect(requests).toEqual([]);
});

test.each([
  ['fails', 'exit 1'],
  ['installs nothing', 'exit 0'],
])('the release is downloaded if the conda client %s', async (_, script) => {
  const { ensure, putOnPath } = await machine(released());
  putOnPath('micromamba', script);

  expect(runs(await ensure())).toBe('released');
});

test('a program is downloaded once, and again if the cache has lost it', async () => {
  const { ensure, requests } = await machine(released());
  await ensure();
  const path = await ensure();
  expect(requests).toEqual(['/sums', '/widget']);

  rmSync(path);

  expect(runs(await ensure())).toBe('released');
});

test('an archive is reached through a redirect, checked against its own line of the sums, and unpacked', async () => {
  const files = {};
  const { ensure, root } = await machine(files, { file: 'widget.tar.gz', member: 'v1/widget' });
  mkdirSync(join(root, 'v1'));
  writeFileSync(join(root, 'v1/widget'), PROGRAM);
  execFileSync('tar', ['-czf', 'archive', 'v1'], { cwd: root });
  files['/moved'] = readFileSync(join(root, 'archive'));
  files['/widget.tar.gz'] = (response) => response.writeHead(302, { location: '/moved' }).end();
  files['/sums'] = `${sha256('other')}  other-widget.tar.gz\r\n${sha256(files['/moved'])} *widget.tar.gz\r\n`;

  expect(runs(await ensure())).toBe('released');
});

test.each([
  ['does not match its sum', { '/widget': `${PROGRAM}# changed` }, /has the SHA-256 sum \w+, but \w+ is published/],
  ['has no published sum', { '/sums': `${sha256(PROGRAM)}  other` }, /lists no SHA-256 sum for widget/],
  ['is missing', { '/widget': undefined }, /cannot download .*widget: status 404/],
  [
    'breaks off',
    { '/widget': (response) => response.write('#!', () => response.destroy()) },
    /cannot download .*widget/,
  ],
])('a download that %s leaves nothing in the cache', async (_, files, reason) => {
  const { ensure, cache } = await machine({ ...released(), ...files });

  await expect(ensure()).rejects.toThrow(reason);
  expect(readdirSync(cache)).toEqual([]);
});

test('when nothing works, the error says what to install and what was tried', async () => {
  const { ensure, putOnPath } = await machine();
  await expect(ensure()).rejects.toThrow('none of micromamba, mamba, conda is on PATH');
  putOnPath('conda', 'echo no route >&2; exit 3');

  const { message } = await ensure().catch((error) => error);

  expect(message.split('\n')).toEqual([
    "cannot install widget. Put version 1.2.3 on PATH, from its website or conda-forge's widget-tools.",
    '  conda-forge with conda: it exited with code 3: no route',
    expect.stringMatching(/^ {2}its maker's release: cannot download .*: status 404$/),
  ]);
});

test('installs at the same time end with one copy', async () => {
  const { ensure, cache } = await machine(released());

  const paths = await Promise.all([ensure(), ensure(), ensure(), ensure()]);

  expect(paths.map(runs)).toEqual(Array(4).fill('released'));
  expect(readdirSync(cache).sort()).toEqual(['widget-tools-1.2.3', expect.stringMatching(/^widget-tools-1\.2\.3\./)]);
});

test('an interrupted install tries no other source and leaves nothing', async () => {
  const { ensure, putOnPath, root, cache, requests } = await machine(released());
  putOnPath('micromamba', `${CONDA_STAND_IN}; touch '${root}/started'; sleep 600`);
  const interrupt = new AbortController();
  const installing = ensure({ signal: interrupt.signal });
  await expect.poll(() => existsSync(join(root, 'started')), { timeout: 30_000 }).toBe(true);

  interrupt.abort(new Error('interrupted'));

  await expect(installing).rejects.toThrow('interrupted');
  expect(readdirSync(cache)).toEqual([]);
  expect(requests).toEqual([]);
});

test('what a killed install left is removed once it is old', async () => {
  const { ensure, cache } = await machine(released());
  const [old, recent] = ['old', 'recent'].map((suffix) => join(cache, `widget-tools-1.2.3.${suffix}`));
  for (const folder of [old, recent]) mkdirSync(folder, { recursive: true });
  utimesSync(old, 0, 0);

  await ensure();

  expect([old, recent].map(existsSync)).toEqual([false, true]);
});
