import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

import { Fault } from '../../rules/engine/fault.js';
import { truncate } from '../../rules/text.js';
import type { TemporalConfig } from './config.js';

/** The gRPC status codes with which a server that is up refuses a call. */
export const GRPC = { invalidArgument: 3, notFound: 5, permissionDenied: 7, unauthenticated: 16 };

const DEADLINE_MS = 10_000;

/** gRPC gives a failed handshake the same code as a server that is away. */
const TLS_FAILURE = /certificate|SSL|TLS/;

/** A connection that is made on first use, and whose calls have a deadline and fail only with Faults. */
export class TemporalConnection {
  readonly #client: Client;
  readonly #connection: Connection;

  constructor(readonly config: TemporalConfig) {
    // The SDK's own retries wait a second when a run is closing, and go on for minutes when the server is away.
    const retries = defaultGrpcRetryOptions({ maxAttempts: 4, initialIntervalMs: () => 25, factor: 3 });
    this.#connection = Connection.lazy({
      ...config.connectionOptions,
      address: config.address,
      interceptors: [makeGrpcRetryInterceptor(retries)],
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 3000 },
    });
    this.#client = new Client({ connection: this.#connection, namespace: config.namespace });
  }

  async call<T>(request: (client: Client, connection: Connection) => Promise<T>, deadlineMs = DEADLINE_MS): Promise<T> {
    try {
      return await this.#client.withDeadline(Date.now() + deadlineMs, () => request(this.#client, this.#connection));
    } catch (error) {
      throw error instanceof Fault ? error : new TemporalError(this.config, error);
    }
  }

  /** Throws unless the server answers and has our namespace. */
  async check(): Promise<void> {
    const { namespace } = this.config;
    await this.call((client) => client.workflowService.describeNamespace({ namespace }), 5000);
  }

  close(): Promise<void> {
    return this.#connection.close();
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
      fix: fixFor(code, details),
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
