import { setTimeout as sleep } from 'node:timers/promises';

import type { Command, Option } from 'commander';

import { listAll } from '../engine/clients/kubernetes/reader.js';
import { NAMESPACES } from '../engine/rules/kubernetes/core.js';
import { keyOf } from '../engine/rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../engine/rules/kubernetes/resource.js';
import type { Controller } from '../engine/worker/controller.js';
import { Settings } from '../engine/worker/settings.js';
import { commandFirst, takesValue } from './arguments.js';
import { kindsIn, parseKind } from './object-name.js';
import { NAMESPACE } from './options.js';

/** The user's shell is frozen while the cluster is asked, so the deadline is short. */
const CLUSTER_DEADLINE_MS = 3000;

/** What the last of `words` may become. It is the one under the cursor, and may be empty. */
export async function complete(
  program: Command,
  controllers: readonly Controller[],
  words: string[],
): Promise<string[]> {
  const current = words.at(-1) ?? '';
  const candidates = await candidatesFor(
    program,
    controllers,
    commandFirst(program, words.slice(0, -1)),
    current,
  ).catch(() => []);
  return candidates.filter((candidate) => candidate.startsWith(current));
}

async function candidatesFor(
  program: Command,
  controllers: readonly Controller[],
  [name, ...before]: string[],
  current: string,
): Promise<string[]> {
  const command = program.commands.find((each) => each.name() === name);
  const help = program.createHelp();
  if (!command && !current.startsWith('-')) return help.visibleCommands(program).map((each) => each.name());
  if (!command || current.startsWith('-'))
    return help.visibleOptions(command ?? program).flatMap(({ long }) => long ?? []);

  const { positional, settings, awaited } = readWords(command, before);
  if (awaited) return awaited.name() === NAMESPACE.name ? namesOf(NAMESPACES, settings) : choicesOf(awaited);

  const [argument] = command.registeredArguments;
  const [kindWord] = positional;
  const kinds = kindsIn(controllers).map(({ resource }) => resource.kind.toLowerCase());
  if (argument?.argChoices) return kindWord ? [] : argument.argChoices;
  if (!argument?.variadic) return argument && !kindWord ? kinds : [];
  if (kindWord) return positional.length === 1 ? namesOf(parseKind(kindWord, controllers).resource, settings) : [];
  if (!current.includes('/')) return kinds.map((kind) => `${kind}/`);

  const typed = current.slice(0, current.indexOf('/'));
  return (await namesOf(parseKind(typed, controllers).resource, settings)).map((each) => `${typed}/${each}`);
}

function readWords(command: Command, words: string[]): { positional: string[]; settings: Settings; awaited?: Option } {
  const [positional, flags]: [string[], Record<string, string>] = [[], {}];
  let awaited: Option | undefined;
  // Bash gives `--flag=value` as three words, and the other shells as one.
  for (const word of words.flatMap((each) => /^(-[\w-]+)=(.*)$/.exec(each)?.slice(1) ?? each)) {
    if (word === '=') continue;
    if (awaited) flags[awaited.name()] = word;
    else if (!word.startsWith('-')) positional.push(word);
    awaited = awaited ? undefined : takesValue(command, word);
  }
  return { positional, settings: new Settings(flags), awaited };
}

/** A flag lists its choices as its placeholder, such as `<text|json>`. */
function choicesOf({ flags }: Option): string[] {
  return /<([a-z-]+(?:\|[a-z-]+)+)>/.exec(flags)?.[1]?.split('|') ?? [];
}

/** Bare names under `-n`, and otherwise `namespace/name` from every namespace. */
async function namesOf(resource: Resource, settings: Settings): Promise<string[]> {
  const { openCluster } = await import('./cluster.js');
  const namespace = settings.get(NAMESPACE);
  const listing = listAll(openCluster(settings), metadataOf(resource), { namespace });
  const objects = await Promise.race([listing, sleep(CLUSTER_DEADLINE_MS, [], { ref: false })]);
  return objects.map(({ metadata }) => (namespace ? metadata.name : keyOf(metadata)));
}
