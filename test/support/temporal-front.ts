import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';

import type { KeyPair } from '../../sandbox/certificates.js';

interface FrontOptions {
  /** `host:port` of a Temporal server without TLS. */
  upstream: string;
  certificate: KeyPair;
  /** Demands a client certificate that this authority signed. */
  clientCa?: string;
  apiKey?: string;
  /** Fails the calls that it returns true for, as a server does when a store of its own is down. */
  isUnavailable?: (method: string) => boolean;
}

/** A stand-in for a secured Temporal frontend: it ends TLS and checks credentials, then passes gRPC calls on. */
export async function startTemporalFront(options: FrontOptions) {
  const { upstream, certificate, clientCa } = options;
  const calls: { method: string; client: unknown; isAdmitted: boolean }[] = [];
  const temporal = connect(`http://${upstream}`).on('error', () => undefined);
  const server = createSecureServer({ ...certificate, ca: clientCa, requestCert: clientCa !== undefined });

  server.on('stream', (stream, headers) => {
    const { apiKey, isUnavailable } = options;
    const method = headers[':path']?.split('/').pop() ?? '';
    const isAdmitted = apiKey === undefined || headers.authorization === `Bearer ${apiKey}`;
    const client = (stream.session?.socket as TLSSocket).getPeerCertificate().subject?.CN;
    calls.push({ method, client, isAdmitted });
    stream.on('error', () => undefined);
    if (!isAdmitted || isUnavailable?.(method)) {
      const [status, message] = isAdmitted ? [14, 'the store is down'] : [16, 'unauthorized'];
      const refusal = { 'content-type': 'application/grpc', 'grpc-status': status, 'grpc-message': message };
      stream.respond(refusal, { endStream: true });
      return;
    }

    const { authorization, ...passed } = headers;
    const call = temporal.request({ ...passed, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (response) => {
      if (stream.closed) return;
      const endStream = 'grpc-status' in response;
      stream.respond(response, { endStream, waitForTrailers: !endStream });
      if (!endStream) call.pipe(stream);
    });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    stream.on('close', () => call.destroy());
    stream.pipe(call);
  });

  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    /** A change to `apiKey` or `isUnavailable` holds from the next call. */
    options,
    close() {
      server.close();
      temporal.destroy();
    },
  };
}
