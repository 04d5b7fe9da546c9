import { expect, test } from 'vitest';
import { startGateway } from '../../support/gateway.js';
import { admin } from './admin-client.js';

const PATIENTLY = { timeout: 30_000 };

test('an endpoint that was down comes back on its port with what it held', async () => {
  const gateway = await startGateway();
  const { url } = gateway;
  gateway.put('services', { id: 's' });
  await gateway.endpoints[0].down();
  await expect(admin({ url }, 'GET', 'services/s')).rejects.toThrow('ECONNREFUSED');
  await gateway.endpoints[0].up();
  expect((await admin({ url }, 'GET', 'services/s')).status).toBe(200);
});

test('an error strikes only the requests it names, as often as asked, and applies nothing', async () => {
  const gateway = await startGateway();
  gateway.endpoints[0].inject({ type: 'error', method: 'PUT', path: /services\/a$/, status: 500, times: 1 });
  await admin(gateway, 'GET', 'services/a');
  for (const id of ['b', 'a', 'a']) await admin(gateway, 'PUT', `services/${id}`, {});
  expect(gateway.requests.map(({ status }) => status)).toEqual([404, 201, 500, 201]);
});

test('an echo quotes the body and the admin key', async () => {
  const gateway = await startGateway();
  gateway.endpoints[0].inject({ type: 'echo' });
  const { body } = await admin(gateway, 'PUT', 'services/s', { desc: 'marker' });
  expect(body.error_msg).toContain('marker');
  expect(body.error_msg).toContain(gateway.adminKey);
});

test('a write whose reply is lost has been applied', async () => {
  const gateway = await startGateway();
  gateway.endpoints[0].inject({ type: 'lose-reply' });
  await expect(admin(gateway, 'PUT', 'services/s', {})).rejects.toThrow('ECONNRESET');
  expect(gateway.get('services', 's')).toBeDefined();
});

test.each([
  ['hold', 'older'],
  ['hang', 'newer'],
] as const)('after a %s of a write that its sender gave up on, the %s one stands', async (type, winner) => {
  const gateway = await startGateway();
  const fault = gateway.endpoints[0].inject({ type, times: 1 });
  const sender = new AbortController();
  const older = admin(gateway, 'PUT', 'services/s', { desc: 'older' }, { signal: sender.signal });
  await expect.poll(() => fault.hits, PATIENTLY).toBe(1);
  sender.abort();
  await expect(older).rejects.toThrow('ABORT_ERR');
  await admin(gateway, 'PUT', 'services/s', { desc: 'newer' });
  await fault.release();
  expect(gateway.get('services', 's')?.desc).toBe(winner);
});

test.each([
  [0, []],
  [2, ['f', 'g']],
])('a log limited to %i keeps the latest requests, and listeners still hear of all', async (logLimit, kept) => {
  const gateway = await startGateway({ logLimit });
  let heard = '';
  gateway.onWrite(({ id }) => (heard += id));
  for (const id of 'abcdefg') await admin(gateway, 'PUT', `services/${id}`, { id });
  expect(gateway.writes().map(({ body }) => body.id)).toEqual(kept);
  expect(heard).toBe('abcdefg');
});
