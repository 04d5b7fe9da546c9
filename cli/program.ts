import { readFileSync } from 'node:fs';

import { Command } from 'commander';
import { z } from 'zod';

import { packagePath } from '../sandbox/paths.js';
import { register as completion } from './commands/completion.js';
import { register as explain } from './commands/explain.js';
import { describe, doctor, history, status } from './commands/inspect.js';
import { approve, pause, reconcile, release, resume } from './commands/intervene.js';
import { register as plan } from './commands/plan.js';
import { register as run } from './commands/run.js';
import { register as sandbox } from './commands/sandbox.js';
import { addExamples } from './options.js';

const COMMANDS = {
  'Look:': [status, describe, explain, history, plan, doctor],
  'Act:': [reconcile, pause, resume, approve, release],
  'Run:': [run, sandbox],
  'Other:': [completion],
};

/** Every command imports its libraries inside its action, so that building this stays quick. */
export function createProgram(): Command {
  const manifest: unknown = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
  const { version, description } = z.object({ version: z.string(), description: z.string() }).parse(manifest);
  const program = new Command('evenkeel')
    .description(description)
    .version(version)
    .configureHelp({ subcommandTerm: (command) => command.name(), minWidthToWrap: 30 })
    .exitOverride()
    .configureOutput({ outputError: () => undefined });

  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const register of commands) register(program);
  }
  program.helpCommand(true);
  addExamples(program, 'evenkeel status', 'evenkeel describe ingress/store -n shop', 'evenkeel help reconcile');
  return program;
}
