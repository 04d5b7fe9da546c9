import { type ChildProcess, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';

export interface Command {
  file: string;
  args: readonly string[];
  /** The whole environment: nothing is inherited. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Finished extends Exit {
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Buffer;
  /** Kills the command. */
  signal?: AbortSignal;
}

// The shell becomes the program, leaving behind a reader of a pipe from us. When the pipe closes, because the program
// has ended or we have, the reader kills the process group. Unlike an exit handler, this covers our SIGKILL too.
const DIE_WITH_PARENT = '(read _ <&3; kill -s KILL -- -$$) >/dev/null 2>&1 & exec "$@" 3<&-';

/** A process that cannot outlive this one. It has its own process group, so a terminal's Ctrl-C reaches only us. */
export class Child {
  readonly process: ChildProcess;
  readonly exited: Promise<Exit>;

  /** `output` is an open file for both stdout and stderr, which are otherwise pipes. */
  constructor({ file, args, env, cwd }: Command, output: number | 'pipe' = 'pipe') {
    this.process = spawn('/bin/sh', ['-c', DIE_WITH_PARENT, 'sh', file, ...args], {
      env,
      cwd,
      detached: true,
      stdio: ['pipe', output, output, 'pipe'],
    });
    const lifeline = this.process.stdio[3];
    // A process that has gone, or never reads, breaks its pipes. `exited` reports on it.
    for (const pipe of [this.process.stdin, lifeline]) pipe?.on('error', () => undefined);
    this.exited = new Promise((resolve, reject) => {
      this.process.once('error', reject);
      this.process.once('exit', (code, signal) => {
        lifeline?.destroy();
        resolve({ code, signal });
      });
    });
  }

  get running(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Sends `signal` and waits for the exit, with a SIGKILL after `graceMs`. */
  async stop(signal: NodeJS.Signals, graceMs = 60_000): Promise<Exit> {
    this.process.kill(signal);
    const deadline = setTimeout(() => this.process.kill('SIGKILL'), graceMs);
    return this.exited.finally(() => clearTimeout(deadline));
  }
}

/** Runs a command to its end. Any exit code is a result. */
export async function run(command: Command, { input, signal }: RunOptions = {}): Promise<Finished> {
  signal?.throwIfAborted();
  const { process: child, exited } = new Child(command);
  const kill = (): boolean => child.kill('SIGKILL');
  signal?.addEventListener('abort', kill);
  child.stdin?.end(input);
  try {
    // These are awaited together, because a process that cannot start rejects `exited` before its pipes end.
    const [exit, stdout, stderr] = await Promise.all([exited, textOf(child.stdout), textOf(child.stderr)]);
    return { ...exit, stdout, stderr };
  } finally {
    signal?.removeEventListener('abort', kill);
  }
}

async function textOf(stream: Readable | null): Promise<string> {
  return stream ? text(stream) : '';
}

/** Runs a command that must succeed, and returns what it printed. */
export async function output(command: Command, options: RunOptions = {}): Promise<string> {
  const result = await run(command, options);
  options.signal?.throwIfAborted();
  if (result.code === 0) return result.stdout;
  const said = lastLines(result.stderr || result.stdout, 10);
  throw new Error(`${[command.file, ...command.args].join(' ')} ${describeExit(result)}: ${said}`);
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was ended by ${signal}` : `exited with code ${String(code)}`;
}

export function lastLines(log: string, count: number): string {
  return log.trimEnd().split('\n').slice(-count).join('\n');
}
