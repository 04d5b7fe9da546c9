import type { Command, Option } from 'commander';

// Two habits from kubectl that commander does not share.

/** Flags may come before the command, as in `evenkeel -n shop describe ing/store`. */
export function commandFirst(program: Command, words: string[]): string[] {
  if (!words[0]?.startsWith('-')) return words;
  const index = words.findIndex((word, at) => {
    const command = program.commands.find((each) => each.name() === word);
    return command !== undefined && !takesValue(command, words[at - 1] ?? '');
  });
  return index < 0 ? words : [...words.slice(index, index + 1), ...words.toSpliced(index, 1)];
}

/** A short flag may have an equals sign, as in `-o=json`. */
export function splitShortFlags(program: Command, words: string[]): string[] {
  const command = program.commands.find((each) => each.name() === words[0]);
  return words.flatMap((word, at) => {
    const [, flag, value = ''] = /^(-\w)=(.*)$/.exec(word) ?? [];
    const isFlag = command && flag && takesValue(command, flag) && !takesValue(command, words[at - 1] ?? '');
    return isFlag ? [flag, value] : [word];
  });
}

export function takesValue(command: Command, word: string): Option | undefined {
  return command.options.find(({ short, long, required }) => required && (word === short || word === long));
}
