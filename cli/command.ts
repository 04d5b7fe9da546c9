import type { Command } from 'commander';

import type { Flag, Settings } from '../engine/worker/settings.js';
import { addExamples, addOptions } from './options.js';

export interface CommandDefinition {
  name: string;
  /** What the words after the name are, if it takes any. */
  takes?: keyof typeof ARGUMENTS;
  /** One line, for the list of commands. */
  summary: string;
  description: string;
  flags: Flag[];
  examples: string[];
  /** Imports what it needs, so that `--help` does not. */
  action: (words: string[], settings: Settings) => Promise<void>;
}

const OBJECT = 'KIND/NAME, KIND NAME or KIND/NAMESPACE/NAME';

const ARGUMENTS = {
  object: ['<object...>', OBJECT],
  optionalObject: ['[object...]', OBJECT],
  objectOrKind: ['[object...]', `${OBJECT}; with --all, only a KIND or nothing`],
  kind: ['[kind]', 'only objects of this kind'],
} as const;

export function defineCommand(definition: CommandDefinition): (program: Command) => void {
  const { name, takes, summary, description, flags, examples, action } = definition;
  return (program) => {
    const command = program.command(name).summary(summary).description(description);
    if (takes) command.argument(ARGUMENTS[takes][0], ARGUMENTS[takes][1]);
    const readSettings = addOptions(command, flags);
    addExamples(command, ...examples);
    command.action(() => action(command.args, readSettings()));
  };
}
