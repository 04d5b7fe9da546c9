import { AdminApi } from './admin-api.js';
import type { Backend } from './backend.js';
import { Contents } from './contents.js';
import { Endpoint } from './endpoint.js';
import { Etcd, type EtcdState } from './etcd.js';
import type { Change } from './objects.js';
import { isWrite, preciseTime, RequestLog, type LoggedRequest } from './request-log.js';
import { Standalone } from './standalone.js';
import { behaviourOf, DEFAULT_VERSION } from './version.js';

export const MODES = ['apisix', 'apisix-standalone'] as const;
export const DEFAULT_ADMIN_KEY = 'stand-in-admin-key';

export interface StandInOptions {
  /** Default `apisix`: the Admin API over etcd. */
  mode?: (typeof MODES)[number];
  /** The APISIX release to behave as. Default 3.18.0. */
  version?: string;
  /** Whether stream mode is on. It is off by default, as in APISIX, and the Admin API then refuses stream routes. */
  stream?: boolean;
  /** How many admin addresses. Default 1. In standalone mode each is an instance of its own; otherwise they share a store. */
  endpoints?: number;
  /** The first endpoint's port; further ones count up. Default: any free ones. */
  port?: number;
  adminKey?: string;
  /** Serves HTTPS with this pair, in PEM. */
  tls?: { cert: string; key: string };
  /** The largest document that a standalone instance takes, in bytes. Default: what fits APISIX's 10 MiB. */
  documentCapacity?: number;
  /** How many of the latest requests to keep. Default 100,000; 0 keeps none. */
  logLimit?: number;
}

export interface AppliedWrite extends Change {
  /** In milliseconds since the epoch, with a fraction. */
  time: number;
  /** The standalone instance that it changed. */
  endpoint?: number;
}

export async function startApisixStandIn(options: StandInOptions = {}): Promise<ApisixStandIn> {
  const standIn = new ApisixStandIn(options);
  try {
    for (const endpoint of standIn.endpoints) await endpoint.up();
  } catch (error) {
    await standIn.close();
    throw error;
  }
  return standIn;
}

/** A stand-in for APISIX's admin side, on loopback. Its own `list`, `put`, `route` and so on are the first endpoint's. */
export class ApisixStandIn extends Contents {
  readonly mode: (typeof MODES)[number];
  readonly adminKey: string;
  readonly endpoints: [Endpoint, ...Endpoint[]];
  private readonly etcd: Etcd;
  private readonly log: RequestLog;
  private readonly writeListeners: Set<(write: AppliedWrite) => void>;
  private readonly requestListeners = new Set<(request: LoggedRequest) => void>();

  constructor(options: StandInOptions) {
    const {
      mode = 'apisix',
      version = DEFAULT_VERSION,
      endpoints = 1,
      port = 0,
      adminKey = DEFAULT_ADMIN_KEY,
      tls,
    } = options;
    const behaviour = behaviourOf(version);
    const writeListeners = new Set<(write: AppliedWrite) => void>();
    const announce = (change: Change, endpoint?: number) => {
      for (const listener of writeListeners) listener({ ...change, endpoint, time: preciseTime() });
    };
    const etcd = new Etcd(announce);
    const backendOf = (index: number): Backend =>
      mode === 'apisix'
        ? new AdminApi(etcd, behaviour, options.stream ?? false)
        : new Standalone(behaviour, (change) => announce(change, index), options.documentCapacity);
    super(backendOf(0));

    this.mode = mode;
    this.adminKey = adminKey;
    this.etcd = etcd;
    this.writeListeners = writeListeners;
    this.log = new RequestLog(options.logLimit ?? 100_000);
    const endpointOf = (backend: Backend, index: number) =>
      new Endpoint(backend, {
        index,
        port: port === 0 ? 0 : port + index,
        version,
        adminKey,
        tls,
        onArrived: (request) => this.log.add(request),
        onHandled: (request) => this.requestListeners.forEach((listener) => listener(request)),
      });
    this.endpoints = [endpointOf(this.backend, 0)];
    for (let index = 1; index < endpoints; index++) this.endpoints.push(endpointOf(backendOf(index), index));
  }

  get url(): string {
    return this.endpoints[0].url;
  }

  get urls(): string[] {
    return this.endpoints.map((endpoint) => endpoint.url);
  }

  /** Of all endpoints, in the order of arrival. */
  get requests(): LoggedRequest[] {
    return this.log.requests;
  }

  writes(): LoggedRequest[] {
    return this.requests.filter(isWrite);
  }

  clearRequests(): void {
    this.log.clear();
  }

  /** Calls the listener as each object changes, before the writer has its reply. Gives a function that stops this. */
  onWrite(listener: (write: AppliedWrite) => void): () => void {
    this.writeListeners.add(listener);
    return () => this.writeListeners.delete(listener);
  }

  /** Calls the listener as each request gets its status, logged or not. Gives a function that stops this. */
  onRequest(listener: (request: LoggedRequest) => void): () => void {
    this.requestListeners.add(listener);
    return () => this.requestListeners.delete(listener);
  }

  /** `down`: 503, but 400 for a write that refers to another object. `frozen`: requests wait, and are applied late. */
  setEtcd(state: EtcdState): void {
    this.requireEtcd().state = state;
  }

  /**
   * The next `checks` deletions of a service or upstream are judged by the references of this moment: one is refused
   * although its last user has gone since, or allowed although it has gained one.
   */
  lagInUseCheck(checks = 1): void {
    this.requireEtcd().lagInUseCheck(checks);
  }

  async close(): Promise<void> {
    await Promise.all(this.endpoints.map((endpoint) => endpoint.down()));
  }

  private requireEtcd(): Etcd {
    if (this.mode !== 'apisix') throw new Error('A standalone gateway has no etcd and checks no references.');
    return this.etcd;
  }
}
