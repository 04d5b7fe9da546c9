import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import type { Backend } from './backend.js';
import { Contents } from './contents.js';
import { Fault, type FaultOptions } from './faults.js';
import { encodeJson, errorPage, failure, parseJson, type AdminRequest, type Reply } from './messages.js';
import { answerQuestion, QUESTIONS_PATH } from './questions.js';
import { preciseTime, type LoggedRequest } from './request-log.js';
import { percentDecode } from '../../controllers/ingress/gateway/rules/routing/traffic.js';

const HOST = '127.0.0.1';
/** nginx reads a request line into a buffer of this size. */
const MAX_REQUEST_LINE = 8192;
const ADMIN_PATH = '/apisix/admin';

export interface EndpointOptions {
  index: number;
  port: number;
  version: string;
  adminKey: string;
  tls?: { cert: string; key: string };
  onArrived: (request: LoggedRequest) => void;
  onHandled: (request: LoggedRequest) => void;
}

/** One admin address on loopback, with the faults that strike it. */
export class Endpoint extends Contents {
  private readonly server: http.Server;
  private port: number;
  private faults: Fault[] = [];

  constructor(
    backend: Backend,
    private readonly options: EndpointOptions,
  ) {
    super(backend);
    this.port = options.port;
    this.server = options.tls ? https.createServer(options.tls) : http.createServer();
    this.server.keepAliveTimeout = 60_000;
    this.server.on('request', (incoming: http.IncomingMessage, response: http.ServerResponse) => {
      this.receive(incoming, response).catch((error: unknown) => {
        if (!response.headersSent) this.send(response, failure(500, `the stand-in failed: ${String(error)}`));
      });
    });
  }

  get url(): string {
    return `${this.options.tls ? 'https' : 'http'}://${HOST}:${this.port}`;
  }

  /** Listens, on the same port as before. */
  async up(): Promise<void> {
    if (this.server.listening) return;
    await once(this.server.listen(this.port, HOST), 'listening');
    const address = this.server.address();
    if (typeof address === 'object' && address) this.port = address.port;
  }

  /** Cuts every connection and refuses new ones. What the gateway holds is kept. */
  async down(): Promise<void> {
    if (!this.server.listening) return;
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await closed;
  }

  /** A standalone instance comes back empty. */
  async restart(): Promise<void> {
    await this.down();
    this.backend.restart();
    await this.up();
  }

  /** Of several faults that match a request, the oldest strikes. */
  inject(options: FaultOptions): Fault {
    const fault = new Fault(options);
    this.faults.push(fault);
    return fault;
  }

  clearFaults(): void {
    this.faults = [];
  }

  private async receive(incoming: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { method = 'GET', url: path = '/', headers } = incoming;
    const url = new URL(this.url + path);
    if (url.pathname.startsWith(QUESTIONS_PATH)) {
      this.send(response, answerQuestion(url, this.backend.served));
      return;
    }

    if (`${method} ${path} HTTP/1.1\r\n`.length > MAX_REQUEST_LINE) {
      this.send(response, errorPage(414, 'Request-URI Too Large'));
      return;
    }

    const text = await readText(incoming);
    const segments = percentDecode(url.pathname).split('/').filter(Boolean).slice(2);
    const request: AdminRequest = {
      method,
      segments,
      query: url.searchParams,
      headers,
      text,
      body: text ? parseJson(text) : undefined,
    };
    const fault = this.strike(method, path);
    const type = fault?.options.type;
    const logged: LoggedRequest = {
      endpoint: this.options.index,
      method,
      path,
      body: request.body,
      time: preciseTime(),
      fault: type,
    };
    this.options.onArrived(logged);

    const handle = async () => {
      const reply = injectedReply(fault, request) ?? (await this.answer(url.pathname, request));
      logged.status = reply.status;
      this.options.onHandled(logged);
      if (type === 'lose-reply') response.destroy();
      else this.send(response, reply);
    };
    if (type === 'hold') fault?.hold(handle);
    else if (type !== 'hang') await handle();
  }

  private strike(method: string, path: string): Fault | undefined {
    this.faults = this.faults.filter((fault) => !fault.spent);
    const fault = this.faults.find((candidate) => candidate.matches(method, path));
    if (fault) fault.hits++;
    return fault;
  }

  private answer(pathname: string, request: AdminRequest): Reply | Promise<Reply> {
    if (pathname === '/status/ready') {
      return this.backend.ready ? { status: 200, body: { status: 'ok' } } : { status: 503, body: { status: 'error' } };
    }
    if (pathname === ADMIN_PATH && request.method === 'HEAD') return { status: 200 };
    if (!pathname.startsWith(`${ADMIN_PATH}/`)) return errorPage(404, 'Not Found');
    const key = request.headers['x-api-key'];
    if (key === this.options.adminKey) return this.backend.answer(request);
    return {
      status: 401,
      body: { error_msg: 'failed to check token', description: key ? 'wrong apikey' : 'missing apikey' },
    };
  }

  private send(response: http.ServerResponse, { status, body = '', headers }: Reply): void {
    response.writeHead(status, {
      server: `APISIX/${this.options.version}`,
      ...(status !== 204 && { 'content-type': 'application/json' }),
      ...headers,
    });
    response.end(typeof body === 'string' ? body : `${encodeJson(body)}\n`);
  }
}

function injectedReply(fault: Fault | undefined, { text, headers }: AdminRequest): Reply | undefined {
  const { type, status, message } = fault?.options ?? {};
  if (type === 'error') return failure(status ?? 503, message ?? 'fault injected into the stand-in');
  if (type !== 'echo') return undefined;
  const quoted = `invalid request body: ${text} (key ${String(headers['x-api-key'])})`;
  return { status: status ?? 400, body: { error_msg: quoted, req_body: text } };
}
