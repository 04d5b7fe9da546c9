import { isDeepStrictEqual } from 'node:util';

import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

import { truncate } from '../../../util/text.js';
import { Fault, reportOf } from '../../rules/fault.js';
import { log } from '../log.js';
import type { TemporalConfig } from './config.js';
import { isTemporalCloud } from './links.js';

/** The gRPC status codes with which a server that is up refuses a call. */
export const GRPC = { invalidArgument: 3, notFound: 5, permissionDenied: 7, unauthenticated: 16 };

const DEADLINE_MS = 10_000;

/** gRPC gives a failed handshake the same code as a server that is away. */
const TLS_FAILURE = /certificate|SSL|TLS/;

/** Files are read again after this long, which is how a rotated certificate or API key is picked up. */
const RELOAD_MS = 2000;

/** A replaced connection stays open for this long, so that the calls under way can finish. */
const LINGER_MS = 60_000;

const ON_CLOUD =
  'On Temporal Cloud the namespace is <name>.<account>: "tcld namespace list" names yours, ' +
  'and "tcld namespace get --namespace <name>.<account>" shows its address and how it lets clients in.';

interface Session {
  config: TemporalConfig;
  connection: Connection;
  client: Client;
}

/** A connection that is made on first use, and whose calls have a deadline and fail only with Faults. */
export class TemporalConnection {
  #session: Session;
  #loadedAt = performance.now();
  #reloadProblem: string | undefined;

  /** @param load Throws on a bad setting. It is asked again now and then, for its credentials. */
  constructor(private readonly load: () => TemporalConfig) {
    this.#session = openSession(load());
  }

  /** The same object until the credentials change. */
  get config(): TemporalConfig {
    return this.#currentSession().config;
  }

  async call<T>(request: (client: Client, connection: Connection) => Promise<T>, deadlineMs = DEADLINE_MS): Promise<T> {
    const { client, connection, config } = this.#currentSession();
    try {
      return await client.withDeadline(Date.now() + deadlineMs, () => request(client, connection));
    } catch (error) {
      throw error instanceof Fault ? error : new TemporalError(config, error);
    }
  }

  /** Throws unless the server answers and has our namespace. */
  async check(): Promise<void> {
    const { namespace } = this.config;
    await this.call((client) => client.workflowService.describeNamespace({ namespace }), 5000);
  }

  close(): Promise<void> {
    return this.#session.connection.close();
  }

  #currentSession(): Session {
    if (performance.now() - this.#loadedAt < RELOAD_MS) return this.#session;
    this.#loadedAt = performance.now();
    try {
      this.#adopt(this.load());
      this.#reloadProblem = undefined;
    } catch (error) {
      // A certificate and its key may be replaced one after the other.
      const cause = reportOf(error).message;
      if (cause !== this.#reloadProblem) log.warn({ cause }, 'keeping the last good credentials for Temporal');
      this.#reloadProblem = cause;
    }
    return this.#session;
  }

  /** Credentials that were written for another server or namespace must not go to this one. */
  #adopt(loaded: TemporalConfig): void {
    const { config, connection } = this.#session;
    if (loaded.address !== config.address || loaded.namespace !== config.namespace) return;
    if (isDeepStrictEqual(loaded.connectionOptions, config.connectionOptions)) return;
    this.#session = openSession(loaded);
    setTimeout(() => void connection.close(), LINGER_MS).unref();
  }
}

function openSession(config: TemporalConfig): Session {
  // The SDK's own retries wait a second when a run is closing, and go on for minutes when the server is away.
  const retries = defaultGrpcRetryOptions({ maxAttempts: 4, initialIntervalMs: () => 25, factor: 3 });
  // These variables are gRPC's only way to be given a proxy. It reads them when a channel is made, and prefers them
  // to the standard ones, which it would read differently from the worker. No host ends in a slash.
  const variables = config.proxy ? { grpc_proxy: config.proxy.href, no_grpc_proxy: '/' } : {};
  const connection = withVariables(variables, () =>
    Connection.lazy({
      ...config.connectionOptions,
      address: config.address,
      interceptors: [makeGrpcRetryInterceptor(retries)],
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 3000, 'grpc.enable_http_proxy': config.proxy ? 1 : 0 },
    }),
  );
  return { config, connection, client: new Client({ connection, namespace: config.namespace }) };
}

/** A program that we start later, such as a kubeconfig's plugin, must not inherit them. */
function withVariables<T>(variables: NodeJS.ProcessEnv, make: () => T): T {
  const before = Object.keys(variables).map((name) => ({ name, value: process.env[name] }));
  Object.assign(process.env, variables);
  try {
    return make();
  } finally {
    for (const { name, value } of before) {
      if (value === undefined) Reflect.deleteProperty(process.env, name);
      else process.env[name] = value;
    }
  }
}

/** Nothing that we send to Temporal is secret, so its own words are safe to repeat. */
export class TemporalError extends Fault {
  override name = 'TemporalError';
  readonly code: number | undefined;
  /** The server is away or overloaded, as opposed to refusing our credentials, certificate or namespace. */
  readonly isOutage: boolean;

  constructor({ address, namespace }: TemporalConfig, error: unknown) {
    const { code, details } = statusOf(error);
    super({
      reason: 'TemporalError',
      message: `Temporal at ${address} (namespace ${namespace}): ${truncate(details.replace(/\s+/g, ' '), 300)}`,
      fix: fixFor(code, details) + (isTemporalCloud(address) ? ` ${ON_CLOUD}` : ''),
    });
    this.code = code;
    this.isOutage = !Object.values(GRPC).some((refusal) => refusal === code) && !TLS_FAILURE.test(details);
  }
}

export function hasCode(error: unknown, code: number): error is TemporalError {
  return error instanceof TemporalError && error.code === code;
}

function fixFor(code: number | undefined, details: string): string {
  if (code === GRPC.permissionDenied || code === GRPC.unauthenticated) {
    return 'Check TEMPORAL_API_KEY or the client certificate, and their rights on the namespace.';
  }
  return TLS_FAILURE.test(details)
    ? "Check the TEMPORAL_TLS variables: the server's CA and name, and the client certificate."
    : 'Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_TLS, and that the server is up.';
}

function statusOf(error: unknown): { code?: number; details: string } {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (isGrpcServiceError(cause)) return { code: cause.code, details: cause.details };
    if (cause.name === 'WorkflowNotFoundError') return { code: GRPC.notFound, details: cause.message };
  }
  return { details: error instanceof Error ? error.message : 'no answer' };
}
