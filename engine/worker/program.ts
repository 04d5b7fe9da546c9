import type { Controller } from './controller.js';
import type { Flag, Settings } from './settings.js';

/** A command line with its controllers: `evenkeel` itself, or one that a user has built. */
export interface Program {
  /** What users type. It is also the default task queue, so that two programs never take each other's tasks. */
  name: string;
  controllers: readonly Controller[];
  /** A file that `bundleWorkflows` made for these controllers. Without one, a worker bundles them when it starts. */
  workflowBundle?: string;
}

/** One command of a program. `--help` loads every definition, so an action imports what it needs when it runs. */
export interface CommandDefinition {
  name: string;
  /** Its heading in the list of commands. */
  group: 'Look' | 'Act' | 'Run' | 'Other';
  /** The words after the name, such as `['<url>', 'the address to look up']`. */
  argument?: readonly [usage: string, description: string];
  /** One line, for the list of commands. */
  summary: string;
  description: string;
  flags: Flag[];
  /** Adds the flags that shape what controllers decide. The command must be given the same values as the workers. */
  usesControllers?: true;
  examples: string[];
  /** What the exit codes mean, for the help. */
  exitCodes?: string;
  /** The exit code of every error, usage errors included. @default 1 */
  errorCode?: number;
  /** Every error's message is written for the user. Otherwise only a Fault's is shown, as others may quote a secret. */
  showsAnyError?: true;
  /** It may set `process.exitCode`. */
  action: (words: string[], settings: Settings) => Promise<void>;
}
