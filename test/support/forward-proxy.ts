import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { pipeline } from 'node:stream';

import { onTestFinished } from 'vitest';

/** A stand-in for a company's HTTP proxy. Whatever host a tunnel names, it leads to that port on loopback. */
export async function startForwardProxy() {
  const requests: { target: string; login: string }[] = [];
  const server = createServer((_request, response) => response.writeHead(405).end());

  server.on('connect', ({ url: target = '', headers }: IncomingMessage, client) => {
    const login = Buffer.from(headers['proxy-authorization']?.split(' ')[1] ?? '', 'base64').toString();
    requests.push({ target, login });
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(Number(target.split(':').pop()), '127.0.0.1'), client, () => undefined);
  });

  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
