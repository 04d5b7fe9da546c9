import type { Command } from 'commander';

import { isDnsLabel } from '../rules/kubernetes/names.js';
import { accepted, refused } from '../rules/parsed.js';
import { quote } from '../rules/text.js';
import { type Flag, oneOf, optional, parseSwitch, type Settings } from '../worker/settings.js';
import { addFlags } from './flags.js';
import type { Whereabouts } from './object-name.js';

// The flags that several commands share.

export interface CommandFlag<T = unknown> extends Flag<T> {
  /** One letter, as kubectl has it. */
  short?: string;
}

export function switchFlag(name: string, description: string, short?: string): CommandFlag<boolean> {
  return { name, short, description, default: '', parse: parseSwitch };
}

export const NAMESPACE: CommandFlag<string | undefined> = {
  name: 'namespace',
  short: 'n',
  placeholder: 'name',
  description: 'Kubernetes namespace',
  default: '',
  parse: optional((text) => (isDnsLabel(text) ? accepted(text) : refused(`${quote(text)} is not a namespace name`))),
};

export const ALL_NAMESPACES = switchFlag('all-namespaces', 'look in every namespace', 'A');

export const OUTPUT: CommandFlag<'text' | 'json'> = {
  name: 'output',
  short: 'o',
  placeholder: 'text|json',
  description: 'output format',
  default: 'text',
  parse: oneOf('text', 'json'),
};

/** {@link addFlags}, with short names. */
export function addOptions(command: Command, flags: CommandFlag[]): () => Settings {
  const readSettings = addFlags(command, flags);
  for (const option of command.options) {
    const short = flags.find(({ name }) => name === option.name())?.short;
    if (short) Object.assign(option, { short: `-${short}`, flags: `-${short}, ${option.flags}` });
  }
  return readSettings;
}

export function addExamples(command: Command, ...examples: string[]): void {
  command.addHelpText('after', ['\nExamples:', ...examples].join('\n  '));
}

export function whereaboutsOf(settings: Settings, defaultNamespace: string): Whereabouts {
  return { namespace: settings.get(NAMESPACE), allNamespaces: settings.get(ALL_NAMESPACES), defaultNamespace };
}
