import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { Service, type ServiceOptions } from './service.js';

export interface WorkspaceOptions {
  /** Ends a start-up that is under way. */
  signal?: AbortSignal;
  /** Called when a program ends without having been stopped. */
  onCrash?: (error: Error) => void;
  /** Runs every program so that it uses less CPU in all, for stacks that share a few cores. It would skew a benchmark. */
  lowCpu?: boolean;
}

/** Go collects garbage less often, and has no second thread that spins while it looks for work. */
const LOW_CPU_GO = { GOGC: '400', GOMEMLIMIT: '2GiB', GOMAXPROCS: '1' };

/** A process that lives for seconds never earns back the work of V8's optimizing compiler. */
export const LOW_CPU_NODE = ['--no-opt', '--min-semi-space-size=16'];

export interface Program extends Pick<ServiceOptions, 'name' | 'probe'> {
  file: string;
  args: readonly string[];
  env?: NodeJS.ProcessEnv;
}

/** A private temporary folder and the programs that run in it. Closing it ends them and removes it. */
export class Workspace {
  readonly folder = mkdtempSync(join(tmpdir(), 'evenkeel-'));
  readonly signal: AbortSignal;
  /** Holds nothing of the user's but `PATH`, so that no program finds their kubeconfig, proxy or cloud credentials. */
  readonly env: NodeJS.ProcessEnv = { PATH: process.env.PATH, HOME: this.path('home'), TMPDIR: this.folder };
  /** The options for Node itself, to put before a script. */
  readonly nodeArgs: readonly string[];
  readonly #closed = new AbortController();
  readonly #services: Service[] = [];
  readonly #onCrash: WorkspaceOptions['onCrash'];

  constructor({ signal, onCrash, lowCpu = false }: WorkspaceOptions = {}) {
    if (lowCpu) Object.assign(this.env, LOW_CPU_GO);
    this.nodeArgs = lowCpu ? LOW_CPU_NODE : [];
    this.signal = AbortSignal.any([this.#closed.signal, ...(signal ? [signal] : [])]);
    this.#onCrash = onCrash;
    mkdirSync(this.path('home'));
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  /** Writes a file and returns its path. */
  write(name: string, content: string | Buffer): string {
    writeFileSync(this.path(name), content, { mode: 0o600 });
    return this.path(name);
  }

  /** Declares a program, without starting it. */
  service({ name, probe, file, args, env }: Program): Service {
    const taken = (logFile: string): boolean => this.#services.some((other) => other.logFile === logFile);
    let logFile = this.path(`${name}.log`);
    for (let copy = 2; taken(logFile); copy++) logFile = this.path(`${name}-${copy}.log`);
    const command = { file, args, env: { ...this.env, ...env }, cwd: this.folder };
    const service = new Service({ name, probe, command, logFile, onCrash: this.#onCrash, signal: this.signal });
    this.#services.push(service);
    return service;
  }

  async close(): Promise<void> {
    this.#closed.abort(new Error('the sandbox has been stopped'));
    await Promise.allSettled(this.#services.map((service) => service.kill()));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
