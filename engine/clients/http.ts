import http from 'node:http';
import https from 'node:https';

const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** Idle connections close after 30 s, before a NAT or load balancer forgets them. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 30_000, maxFreeSockets: 64 };

/** No complete answer came, so a write may or may not have happened. `code` is a socket or TLS error's, or `ETIMEDOUT`. */
export class NoAnswer extends Error {
  override name = 'NoAnswer';

  constructor(readonly code: string) {
    super(code === 'ETIMEDOUT' ? 'timed out' : code);
  }
}

export interface HttpRequest extends https.RequestOptions {
  body?: string;
  /** The whole exchange may take this many milliseconds, which includes reading the body. */
  timeoutMs: number;
  /** It is called as the body of a successful answer arrives, and ends the exchange by returning false. */
  onData?: (bytesSoFar: number) => boolean;
}

export interface HttpResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
}

/** Sends a request and returns as soon as the headers have come. Reading the body fails once the time is up. */
export function openStream(
  url: URL,
  { body, timeoutMs, onData, signal, ...options }: HttpRequest,
): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw new NoAnswer('ABORT_ERR');
    const request = (url.protocol === 'https:' ? https : http).request(url, options);
    let response: http.IncomingMessage | undefined;
    const giveUp = (code: string): void => {
      const error = new NoAnswer(code);
      (response ?? request).destroy(error);
      // A request that still waits for a proxy's tunnel has no socket, so it neither fails nor closes by itself.
      reject(error);
      stopWaiting();
    };
    const deadline = setTimeout(giveUp, timeoutMs, 'ETIMEDOUT');
    // Node's own `signal` option costs a dozen listeners for each request, which shows in a fan-out.
    const abort = (): void => giveUp('ABORT_ERR');
    signal?.addEventListener('abort', abort);
    const stopWaiting = (): void => {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', abort);
    };
    request.on('response', (incoming) => resolve((response = incoming)));
    request.on('error', (error) => reject(asNoAnswer(error)));
    request.on('close', stopWaiting);
    if (body !== undefined) request.setHeader('content-length', Buffer.byteLength(body));
    request.end(body);
  });
}

export async function readResponse(
  response: http.IncomingMessage,
  onData?: HttpRequest['onData'],
): Promise<HttpResponse> {
  const text = await new Promise<string>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    response.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (response.statusCode === 200 && onData?.(bytes) === false) response.destroy(new NoAnswer('ABORT_ERR'));
    });
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
    response.on('error', (error) => reject(asNoAnswer(error)));
  });
  return { status: response.statusCode ?? 0, headers: response.headers, text };
}

/** Sends a request and reads its answer under one deadline. It returns any status, and throws only {@link NoAnswer}. */
export async function exchange(url: URL, request: HttpRequest): Promise<HttpResponse> {
  try {
    return await readResponse(await openStream(url, request), request.onData);
  } catch (error) {
    const failure = asNoAnswer(error);
    // What silenced this connection has probably silenced its idle neighbours, and each would cost a timeout.
    if (failure.code === 'ETIMEDOUT' && request.agent instanceof http.Agent) dropIdleSockets(request.agent);
    throw failure;
  }
}

export function asNoAnswer(error: unknown): NoAnswer {
  if (error instanceof NoAnswer) return error;
  const hasCode = error instanceof Error && 'code' in error;
  return new NoAnswer(hasCode && typeof error.code === 'string' ? error.code : 'connection failed');
}

/** Returns the milliseconds that a `Retry-After` header asks us to wait. The header holds either seconds or a date. */
export function parseRetryAfter(header = ''): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return wait > 0 ? Math.min(wait, LONGEST_RETRY_AFTER_MS) : undefined;
}

export function keepAliveAgent(url: URL): http.Agent {
  return new (url.protocol === 'https:' ? https : http).Agent(KEEP_ALIVE);
}

function dropIdleSockets(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}
