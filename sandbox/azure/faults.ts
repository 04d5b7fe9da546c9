export type RequestKind = 'discovery' | 'token' | 'lookup';

export interface StandInRequest {
  kind: RequestKind;
  /** The principal that signs in, or whose token a lookup carries. */
  clientId?: string;
  path: string;
  /** When it arrived, in milliseconds since the epoch. */
  time: number;
  /** Absent while unanswered. */
  status?: number;
}

export type AzureFault = {
  /** @default lookup */
  on?: RequestKind;
  /** Only requests whose path contains this, such as a tenant or an identity's name. */
  path?: string;
  /** @default until it is cleared */
  times?: number;
} & (
  | { type: 'error'; status: number; code?: string; retryAfterSeconds?: number }
  /** Answers with a web page, as a proxy would. */
  | { type: 'garbage'; status: number }
  /** Never answers, even once cleared. */
  | { type: 'hang' }
  | { type: 'reset' }
);

export interface InjectedFault {
  /** How many requests it has caught. */
  readonly hits: number;
  clear(): void;
}

export class Faults {
  readonly #active = new Set<{ fault: AzureFault; hits: number }>();

  inject(fault: AzureFault): InjectedFault {
    const entry = { fault, hits: 0, clear: () => void this.#active.delete(entry) };
    this.#active.add(entry);
    return entry;
  }

  clear(): void {
    this.#active.clear();
  }

  /** The oldest fault that catches this request. */
  take({ kind, path }: StandInRequest): AzureFault | undefined {
    for (const entry of this.#active) {
      const { on = 'lookup', path: part = '', times } = entry.fault;
      if (on !== kind || !path.includes(part)) continue;
      if (++entry.hits === times) this.#active.delete(entry);
      return entry.fault;
    }
    return undefined;
  }
}
