import { closeSync, openSync, readFileSync } from 'node:fs';

import { Child, type Command, describeExit, type Exit, lastLines } from './child.js';
import { waitFor } from './wait.js';

export interface ServiceOptions {
  name: string;
  command: Command;
  logFile: string;
  /** Throws until the program serves. */
  probe: () => Promise<unknown>;
  /** Called when the program ends without having been stopped. */
  onCrash?: (error: Error) => void;
  /** Ends any wait for readiness. */
  signal?: AbortSignal;
}

/** A long-running program that can be stopped and started again with the same command line, and so the same ports. */
export class Service {
  readonly #options: ServiceOptions;
  #child: Child | undefined;
  #ended = new AbortController();
  #stopping = false;

  constructor(options: ServiceOptions) {
    this.#options = options;
  }

  get name(): string {
    return this.#options.name;
  }

  get pid(): number | undefined {
    return this.#child?.process.pid;
  }

  get running(): boolean {
    return this.#child?.running ?? false;
  }

  get logFile(): string {
    return this.#options.logFile;
  }

  /** Settles when the latest start of the program ends. */
  get exited(): Promise<Exit> {
    return this.#child?.exited ?? Promise.resolve({ code: null, signal: null });
  }

  /** Everything that it has printed, across restarts. */
  log(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  /** Starts the program unless it is running, and does not wait for it. */
  launch(): void {
    const { name, command, onCrash, signal } = this.#options;
    signal?.throwIfAborted();
    if (this.running) return;
    const log = openSync(this.logFile, 'a');
    this.#child = new Child(command, log);
    closeSync(log);
    this.#stopping = false;
    const ended = (this.#ended = new AbortController());
    this.#child.exited.then(
      (exit) => {
        if (this.#stopping) {
          ended.abort(new Error(`${name} was stopped`));
          return;
        }
        const crash = new Error(`${name} ${describeExit(exit)}. Its log ends:\n${lastLines(this.log(), 10)}`);
        ended.abort(crash);
        onCrash?.(crash);
      },
      (error: unknown) => ended.abort(error),
    );
  }

  /** Waits until it serves, and fails at once if it ends first. */
  async ready(): Promise<void> {
    const { name, probe, signal } = this.#options;
    await waitFor(name, probe, { signal: AbortSignal.any([this.#ended.signal, ...(signal ? [signal] : [])]) });
  }

  async start(): Promise<void> {
    this.launch();
    await this.ready();
  }

  /** Asks it to end, and waits. */
  stop(): Promise<Exit> {
    return this.#end('SIGTERM');
  }

  /** Sends SIGKILL. The servers take up to a minute to stop when they are asked to. */
  kill(): Promise<Exit> {
    return this.#end('SIGKILL');
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** Sends a signal that is not meant to end it, such as SIGSTOP or SIGCONT. */
  signal(signal: NodeJS.Signals): void {
    this.#child?.process.kill(signal);
  }

  #end(signal: NodeJS.Signals): Promise<Exit> {
    this.#stopping = true;
    return this.#child?.stop(signal) ?? this.exited;
  }
}
