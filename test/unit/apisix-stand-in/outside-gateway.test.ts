import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { DEFAULT_ADMIN_KEY } from '../../../sandbox/apisix/stand-in.js';
import { gatewayUnderTest, openGatewayUnderTest } from '../../support/gateway.js';
import { admin } from './admin-client.js';

afterEach(() => void vi.unstubAllEnvs());

async function standInProcess() {
  const child = spawn(process.execPath, ['--import', 'tsx', 'sandbox/apisix/main.ts', '--events'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const events = [];
  createInterface(child.stdout).on('line', (line) => events.push(JSON.parse(line)));
  await expect.poll(() => events, { timeout: 50_000 }).toHaveLength(1);
  return { url: events[0].urls[0], events };
}

test('the gateway under test shows what was written to it, and counts only those writes', async () => {
  const gateway = await gatewayUnderTest();
  const nodes = [{ host: '10.0.0.1', port: 80, weight: 1 }];
  await gateway.put('upstreams', { id: 'observed', nodes });
  for (const id of ['observed-z', 'observed-a']) {
    const route = { uri: '/', host: 'observed.example.com', upstream_id: 'observed' };
    await admin(gateway, 'PUT', `routes/${id}`, route, { headers: { 'x-api-key': gateway.adminKey } });
  }
  expect(await gateway.route({ host: 'observed.example.com' })).toMatchObject({ route: { id: 'observed-z' }, nodes });
  expect(gateway.writes().map(({ status }) => status)).toEqual([201, 201]);
});

test('the gateway that the environment names is used, and left with what it had', async () => {
  const outside = await standInProcess();
  await admin(outside, 'PUT', 'services/theirs', {});
  vi.stubEnv('APISIX_ADMIN_URL', outside.url);
  vi.stubEnv('APISIX_ADMIN_KEY', DEFAULT_ADMIN_KEY);
  const gateway = await gatewayUnderTest();
  await admin(gateway, 'PUT', 'services/ours', {});
  expect((await gateway.list('services')).map(({ id }) => id)).toEqual(['theirs', 'ours']);
  await gateway.close();
  expect((await admin(outside, 'GET', 'services')).body.list).toMatchObject([{ value: { id: 'theirs' } }]);
  await expect
    .poll(() => outside.events, { timeout: 30_000 })
    .toContainEqual(expect.objectContaining({ event: 'deleted', id: 'ours' }));
});

test('a key without an address is an error, not a silent use of the stand-in', async () => {
  vi.stubEnv('APISIX_ADMIN_URL', '');
  vi.stubEnv('APISIX_ADMIN_KEY', 'key');
  await expect(openGatewayUnderTest()).rejects.toThrow('Set both');
});
