import { readFileSync } from 'node:fs';

import { Command } from 'commander';
import { z } from 'zod';

import { packagePath } from '../sandbox/paths.js';
import { register as plan } from './commands/plan.js';
import { register as run } from './commands/run.js';
import { register as sandbox } from './commands/sandbox.js';
import { setFailurePolicy } from './errors.js';

const COMMANDS = [run, plan, sandbox];

/** Every command imports its libraries inside its action, so that building this stays quick. */
export function createProgram(): Command {
  const manifest: unknown = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
  const { version, description } = z.object({ version: z.string(), description: z.string() }).parse(manifest);
  const program = new Command('evenkeel')
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: () => undefined });

  for (const register of COMMANDS) register(program);
  for (const command of program.commands) {
    if (command.name() === 'sandbox') setFailurePolicy(command, { showsAnyError: true });
  }
  return program;
}
