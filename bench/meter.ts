import { once } from 'node:events';
import net from 'node:net';
import { pipeline } from 'node:stream';

import { HOST, reservePort } from '../sandbox/ports.js';

/** Counts the bytes that servers send to their clients. It relays TCP, so TLS passes through, and watches count too. */
export class Meter {
  bytes = 0;

  /** @param signal Closes every relay. */
  constructor(private readonly signal: AbortSignal) {}

  /** Returns the address at which clients reach a server on loopback through this meter. */
  async before(address: string): Promise<string> {
    const url = new URL(address);
    const { signal } = this;
    const relay = net.createServer({ noDelay: true }, (client) => {
      const server = net.connect({ host: HOST, port: Number(url.port), noDelay: true });
      // Whichever side breaks, the pipeline closes the other, which is all there is to do.
      pipeline(client, server, client, () => undefined);
      server.on('data', ({ length }) => (this.bytes += length));
    });
    const port = await reservePort();
    await once(relay.listen({ host: HOST, port, signal }), 'listening');
    return `${url.protocol}//${HOST}:${port}`;
  }
}
