import { type Command, Option } from 'commander';

import { ALL_CONTROLLERS } from '../controllers/index.js';
import { CONTROLLERS, MAX_DELETIONS, WATCH_NAMESPACES } from '../engine/worker/flags.js';
import { type Flag, Settings, variableOf } from '../engine/worker/settings.js';

/** The flags that shape what the controllers decide. A command that plans must be given the workers' values. */
export const CONTROLLER_FLAGS: Flag[] = [
  CONTROLLERS,
  WATCH_NAMESPACES,
  MAX_DELETIONS,
  ...ALL_CONTROLLERS.flatMap(({ flags }) => flags),
];

/** Adds flags to a command. The function returned reads them once it has been parsed, and throws on a bad value. */
export function addFlags(command: Command, flags: Flag[]): () => Settings {
  const given: Record<string, string> = {};
  for (const flag of flags) {
    const notes = [flag.default && `default: ${flag.default}`, `env: ${variableOf(flag)}`].filter(Boolean);
    const usage = [flag.short && `-${flag.short},`, `--${flag.name}`, flag.placeholder && `<${flag.placeholder}>`]
      .filter(Boolean)
      .join(' ');
    command.addOption(new Option(usage, `${flag.description} (${notes.join(', ')})`));
    command.on(`option:${flag.name}`, (value: string | undefined) => {
      const earlier = flag.repeatable ? given[flag.name] : undefined;
      given[flag.name] = [earlier, value ?? 'true'].filter((text) => text !== undefined).join(',');
    });
  }

  return () => {
    const settings = ALL_CONTROLLERS.reduce(
      (merged, controller) => merged.withFile(controller.readConfigFile?.(merged) ?? {}),
      new Settings(given),
    );
    for (const flag of flags) settings.get(flag);
    return settings;
  };
}
