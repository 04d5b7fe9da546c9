export interface FaultOptions {
  /**
   * - `error`: answer `status` and apply nothing.
   * - `echo`: the same, with the request's body and admin key quoted in the error.
   * - `hang`: never answer, and apply nothing.
   * - `lose-reply`: apply the request, then close the connection without a word.
   * - `hold`: keep the request until `release()`, and apply it then, even if its sender has given up.
   */
  type: 'error' | 'echo' | 'hang' | 'lose-reply' | 'hold';
  /** Default: any method. */
  method?: string;
  /** A part of the path, or a pattern for it. Default: any path. */
  path?: string | RegExp;
  /** How many requests it strikes. Default: all, until it is cleared. */
  times?: number;
  /** Default 503 for `error`, and 400 for `echo`. */
  status?: number;
  /** The `error_msg` of an `error`. */
  message?: string;
}

export class Fault {
  /** How many requests it has struck. */
  hits = 0;
  private cleared = false;
  private readonly held: (() => Promise<void>)[] = [];

  constructor(readonly options: FaultOptions) {}

  get spent(): boolean {
    return this.cleared || this.hits >= (this.options.times ?? Infinity);
  }

  /** Strikes no more requests. Those that it holds stay held. */
  clear(): void {
    this.cleared = true;
  }

  /** Clears the fault and applies the requests it holds, oldest first. */
  async release(): Promise<void> {
    this.clear();
    for (const apply of this.held.splice(0)) await apply();
  }

  matches(method: string, path: string): boolean {
    const { method: wantedMethod = method, path: wantedPath = '' } = this.options;
    return (
      method === wantedMethod &&
      (typeof wantedPath === 'string' ? path.includes(wantedPath) : path.search(wantedPath) >= 0)
    );
  }

  hold(apply: () => Promise<void>): void {
    this.held.push(apply);
  }
}
