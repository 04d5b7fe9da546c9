import type { FaultOptions } from './faults.js';

export interface LoggedRequest {
  /** The index of the endpoint that received it. */
  endpoint: number;
  method: string;
  /** With the query string. */
  path: string;
  /** Parsed from JSON, with secrets in the clear. */
  body: unknown;
  /** When it arrived, in milliseconds since the epoch, with a fraction. */
  time: number;
  /** Absent until it has been handled. Set even when the reply was lost. */
  status?: number;
  fault?: FaultOptions['type'];
}

export function preciseTime(): number {
  return performance.timeOrigin + performance.now();
}

/** Whether a request asks for a change, whatever came of it. */
export function isWrite({ method, path }: LoggedRequest): boolean {
  return method !== 'GET' && method !== 'HEAD' && !path.startsWith('/apisix/admin/configs/validate');
}

/** Keeps the latest `limit` requests. */
export class RequestLog {
  private entries: LoggedRequest[] = [];

  constructor(private readonly limit: number) {}

  get requests(): LoggedRequest[] {
    return this.entries.slice(Math.max(this.entries.length - this.limit, 0));
  }

  add(request: LoggedRequest): void {
    // Trimming only at twice the limit keeps the cost per request constant.
    if (this.entries.push(request) > 2 * this.limit) this.entries = this.requests;
  }

  clear(): void {
    this.entries = [];
  }
}
