import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { createServer } from 'node:net';

export const HOST = '127.0.0.1';

/**
 * A loopback port for a program to listen on, now and after any restart: `preferred` if it is free, else a random one.
 * Those lie below the range that the kernel hands out, so no outgoing connection takes one while its program is down.
 */
export async function reservePort(preferred?: number): Promise<number> {
  const candidates = [preferred ?? [], Array.from({ length: 200 }, () => randomInt(15_000, 32_000))].flat();
  for (const port of candidates) {
    if ((await claim(port)) && (await canListen(port))) return port;
  }
  throw new Error(`found no free port on ${HOST}`);
}

/** Locks a port against other sandboxes by binding the UDP port of the same number, which is freed when we exit. */
function claim(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.once('error', () => socket.close(() => resolve(false)));
    socket.bind({ port, address: HOST, exclusive: true }, () => resolve(true));
  });
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(false));
    server.listen(port, HOST, () => server.close(() => resolve(true)));
  });
}
