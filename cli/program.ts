import { Command, CommanderError } from 'commander';

import { kindsOf } from '../engine/worker/installation.js';
import type { CommandDefinition, Program } from '../engine/worker/program.js';
import { commandFirst, splitShortFlags } from './arguments.js';
import { addCommand, addExamples } from './command.js';
import { addCompletion } from './commands/completion.js';
import { describe, doctor, history, status } from './commands/inspect.js';
import { approve, pause, reconcile, release, resume } from './commands/intervene.js';
import { plan } from './commands/plan.js';
import { rbac } from './commands/rbac.js';
import { run } from './commands/run.js';
import { renderError, usageError } from './errors.js';
import { printAside, setProgramName } from './terminal.js';

const BUILT_IN = [status, describe, history, plan, doctor, reconcile, pause, resume, approve, release, run, rbac];

/** A shell reports this exit code for a program that SIGPIPE ended. */
const BROKEN_PIPE = 141;

export interface ProgramOptions extends Pick<Program, 'controllers' | 'workflowBundle'> {
  /** What users type, and the default task queue. @default the name of the first controller */
  name?: string;
  description?: string;
  /** Printed by `--version`. */
  version?: string;
  /** Commands beside the built-in ones and the controllers' own. */
  commands?: CommandDefinition[];
}

/** Gives controllers the whole command line. `run` carries out one command, and then ends the process. */
export function createProgram(options: ProgramOptions): { run: (words?: string[]) => Promise<void> } {
  return { run: (words = process.argv.slice(2)) => runProgram(options, words) };
}

export function commandLineOf(options: ProgramOptions): Command {
  const program = programOf(options);
  const root = new Command(program.name)
    .description(options.description ?? 'Kubernetes controllers that run as Temporal workflows')
    .configureHelp({ subcommandTerm: (command) => command.name(), minWidthToWrap: 30 })
    .exitOverride()
    .configureOutput({ outputError: () => undefined });
  if (options.version) root.version(options.version);

  for (const group of ['Look', 'Act', 'Run', 'Other']) {
    root.commandsGroup(`${group}:`);
    for (const definition of commandsOf(options)) if (definition.group === group) addCommand(root, program, definition);
  }
  addCompletion(root, program);
  root.helpCommand(true);
  addExamples(root, program, ['evenkeel status', 'evenkeel describe {kind}/example', 'evenkeel help reconcile']);
  return root;
}

function programOf({ name, controllers, workflowBundle }: ProgramOptions): Program {
  const [first] = controllers;
  if (!first) throw new Error('createProgram needs at least one controller');
  requireDistinct(
    'the name',
    controllers.map((controller) => controller.name),
  );
  // A run's workflow ID is its object's kind and name, and an object has one pause and one guard.
  requireDistinct('the kind', controllers.flatMap(kindsOf));
  return { name: name ?? first.name, controllers, workflowBundle };
}

function requireDistinct(what: string, names: string[]): void {
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined) throw new Error(`two controllers have ${what} ${twice}: join them into one, or drop one`);
}

function commandsOf({ controllers, commands = [] }: ProgramOptions): CommandDefinition[] {
  return [...BUILT_IN, ...controllers.flatMap((controller) => controller.commands ?? []), ...commands];
}

async function runProgram(options: ProgramOptions, typed: string[]): Promise<void> {
  const root = commandLineOf(options);
  let chosen: CommandDefinition | undefined;
  root.hook('preSubcommand', (_root, command) => {
    chosen = commandsOf(options).find(({ name }) => name === command.name());
  });
  setProgramName(root.name());

  const fail = (error: unknown): void => {
    // Commander throws to end the program, even after `--help`.
    const isCommanders = error instanceof CommanderError;
    if (isCommanders && error.exitCode === 0) return;
    if (!isCommanders) printAside(renderError(error, chosen));
    else if (error.code !== 'commander.help') {
      printAside(renderError(usageError(error.message.replace(/^error: /, '').replace(/\n(?=\(Did)/, ' '))));
    }
    exit(chosen?.errorCode ?? 1);
  };
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') process.exit(BROKEN_PIPE);
    fail(error);
  });
  process.on('uncaughtException', fail);

  const words = splitShortFlags(root, commandFirst(root, typed));
  await root.parseAsync(words, { from: 'user' }).then(() => exit(), fail);
}

/** A request that nobody waits for any more must not hold the process, but output on its way to a pipe must. */
function exit(code = process.exitCode): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
}
