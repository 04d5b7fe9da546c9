import { getEventListeners, once } from 'node:events';
import http from 'node:http';

import { expect, onTestFinished, test } from 'vitest';

import { exchange } from '../../../engine/clients/http.js';

async function serve(handler: http.RequestListener) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return new URL(`http://127.0.0.1:${server.address().port}`);
}

test.for(['before the headers', 'during the body'])(
  'an abort %s ends the exchange and its connection',
  async (when) => {
    const controller = new AbortController();
    let isClosed = false;
    const url = await serve((request, response) => {
      request.socket.on('close', () => (isClosed = true));
      if (when === 'before the headers') controller.abort();
      else response.write('part');
    });
    const onData = () => (controller.abort(), true);

    await expect(exchange(url, { signal: controller.signal, timeoutMs: 60_000, onData })).rejects.toMatchObject({
      code: 'ABORT_ERR',
    });
    await expect.poll(() => isClosed).toBe(true);
  },
);

test('a finished exchange leaves no listener on a signal that lives on', async () => {
  const { signal } = new AbortController();
  const url = await serve((_request, response) => response.end('done'));

  expect(await exchange(url, { signal, timeoutMs: 60_000 })).toMatchObject({ status: 200, text: 'done' });
  await expect.poll(() => getEventListeners(signal, 'abort')).toEqual([]);
});
