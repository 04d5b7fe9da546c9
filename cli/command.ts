import { type Command, Option } from 'commander';

import type { CommandDefinition, Program } from '../engine/worker/program.js';
import { defaultOf, type Flag, Settings, variableOf } from '../engine/worker/settings.js';
import { distinct } from '../util/collections.js';
import { CLUSTER_FLAGS, DECIDING_FLAGS, TEMPORAL_FLAGS } from './options.js';

const OBJECT = 'KIND/NAME, KIND NAME or KIND/NAMESPACE/NAME';

export const ARGUMENTS = {
  object: ['<object...>', OBJECT],
  optionalObject: ['[object...]', OBJECT],
  objectOrKind: ['[object...]', `${OBJECT}; with --all, only a KIND or nothing`],
  kind: ['[kind]', 'only objects of this kind'],
} as const;

export function addCommand(root: Command, program: Program, definition: CommandDefinition): void {
  const { name, argument, summary, description, flags, examples, action } = definition;
  const command = root.command(name).summary(summary).description(description);
  if (argument) command.argument(...argument);

  const planning = definition.usesControllers ? controllerFlagsOf(program) : [];
  const readSettings = addFlags(command, program, [...flags, ...planning]);
  const isService = definition.group === 'Run';
  if (!isService) groupInHelp(command, [...CLUSTER_FLAGS, ...TEMPORAL_FLAGS], 'Connections:');
  if (!isService)
    groupInHelp(command, controllerFlagsOf(program), `Settings that must match those of "${program.name} run":`);

  if (definition.exitCodes) command.addHelpText('after', `\nExit codes: ${definition.exitCodes}`);
  addExamples(command, program, examples);
  command.action(() => action(command.args, readSettings()));
}

/** Fills in the program's name, and for `{kind}` and `{controller}` the first of its own. */
export function addExamples(command: Command, { name, controllers: [first] }: Program, examples: string[]): void {
  const lines = examples.map((example) =>
    example
      .replace(/\bevenkeel(?= )/, name)
      .replace('{kind}', first?.kinds[0]?.resource.kind.toLowerCase() ?? 'KIND')
      .replace('{controller}', first?.name ?? 'NAME'),
  );
  command.addHelpText('after', ['\nExamples:', ...lines].join('\n  '));
}

function controllerFlagsOf({ controllers }: Program): Flag[] {
  return distinct([...DECIDING_FLAGS, ...controllers.flatMap(({ flags }) => flags)]);
}

function groupInHelp(command: Command, flags: Flag[], heading: string): void {
  for (const option of command.options) if (flags.some(({ name }) => name === option.name())) option.helpGroup(heading);
}

/** The function that this returns reads the flags once the command has been parsed, and throws on a bad value. */
function addFlags(command: Command, program: Program, flags: Flag[]): () => Settings {
  const given: Record<string, string> = {};
  for (const flag of flags) {
    const fallback = defaultOf(flag, program);
    const notes = [fallback && `default: ${fallback}`, `env: ${variableOf(flag)}`].filter(Boolean);
    const usage = [flag.short && `-${flag.short},`, `--${flag.name}`, flag.placeholder && `<${flag.placeholder}>`]
      .filter(Boolean)
      .join(' ');
    command.addOption(new Option(usage, `${flag.description} (${notes.join(', ')})`));
    command.on(`option:${flag.name}`, (value: string | undefined) => {
      const earlier = flag.repeatable ? given[flag.name] : undefined;
      given[flag.name] = [earlier, value ?? 'true'].filter((text) => text !== undefined).join(flag.separator ?? ',');
    });
  }

  return () => {
    const settings = program.controllers.reduce(
      (merged, controller) => merged.withFile(controller.readConfigFile?.(merged) ?? {}),
      new Settings(given, process.env, {}, program),
    );
    for (const flag of flags) settings.get(flag);
    return settings;
  };
}
