import { chmodSync, mkdirSync } from 'node:fs';

import type { Tools } from './demos/demo.js';
import { MAIN } from './evenkeel.js';
import type { Stack } from './stack.js';

/** Quotes any text as one word for a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/**
 * Writes a script for each program, in the sandbox's `bin`, that points it at the sandbox. A pasted command that said
 * plain `kubectl` would reach the user's real cluster whenever they skipped the line that sets `KUBECONFIG`.
 */
export function writeTools({ workspace, programs, env }: Stack, evenkeelEnv: Record<string, string>): Tools {
  mkdirSync(workspace.path('bin'));
  function write(name: string, command: string[], extraEnv = {}): string {
    // The private home keeps out the user's Temporal profile, and keeps kubectl's cache out of theirs.
    const variables = Object.entries({ ...env, HOME: workspace.path('home'), ...extraEnv });
    const words = [...variables.map(([key, value]) => `${key}=${value}`), ...command].map(shellWord);
    const script = workspace.write(`bin/${name}`, `#!/bin/sh\nexec env ${words.join(' ')} "$@"\n`);
    chmodSync(script, 0o700);
    return shellWord(script);
  }
  return {
    kubectl: write('kubectl', [programs.kubectl]),
    temporal: write('temporal', [programs.temporal]),
    evenkeel: write('evenkeel', [process.execPath, MAIN], evenkeelEnv),
  };
}
