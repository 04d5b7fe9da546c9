import { accepted, type Parsed, refused } from '../../util/parsed.js';
import { quote } from '../../util/text.js';
import { Fault } from '../rules/fault.js';
import type { Program } from './program.js';

/** A setting: the flag `--<name>`, and the variable `EVENKEEL_<NAME>`. */
export interface Flag<T = unknown> {
  name: string;
  /** One letter, where kubectl has one for the same flag. */
  short?: string;
  /** What `--help` shows for the value. A flag without one is a switch. */
  placeholder?: string;
  description: string;
  /** As a user would type it. Empty when there is none. */
  default: string | ((program: Program) => string);
  /** May be given several times. `parse` gets the values joined by `separator`. */
  repeatable?: boolean;
  /** @default ',' */
  separator?: string;
  parse: (text: string) => Parsed<T>;
}

/** Text by flag name. */
export type FlagValues = Readonly<Record<string, string | undefined>>;

export function variableOf({ name }: Flag): string {
  return `EVENKEEL_${name.toUpperCase().replaceAll('-', '_')}`;
}

export function defaultOf(flag: Flag, program: Program): string {
  return typeof flag.default === 'string' ? flag.default : flag.default(program);
}

/** A flag beats its variable, which beats a configuration file, which beats the default. */
export class Settings {
  constructor(
    private readonly flags: FlagValues,
    private readonly variables: FlagValues = process.env,
    private readonly file: FlagValues = {},
    readonly program: Program = { name: 'evenkeel', controllers: [] },
  ) {}

  /** Throws a Fault that names the flag or variable whose value is wrong. */
  get<T>(flag: Flag<T>): T {
    const sources: [string, string | undefined][] = [
      [`--${flag.name}`, this.flags[flag.name]],
      [variableOf(flag), this.variables[variableOf(flag)] || undefined],
      [`the configuration file's value for --${flag.name}`, this.file[flag.name]],
    ];
    const [source, text] = sources.find(([, value]) => value !== undefined) ?? [];
    const parsed = flag.parse(text ?? defaultOf(flag, this.program));
    if (parsed.ok) return parsed.value;
    throw new Fault({ reason: 'InvalidSetting', message: `${source ?? `--${flag.name}`}: ${parsed.error}` });
  }

  /** Tells an empty value on the command line from none, which {@link get} does not. */
  isOnCommandLine(flag: Flag): boolean {
    return this.flags[flag.name] !== undefined;
  }

  withFile(values: FlagValues): Settings {
    return new Settings(this.flags, this.variables, { ...this.file, ...values }, this.program);
  }
}

/** For a flag whose default is empty. */
export function optional<T>(parse: (text: string) => Parsed<T>): (text: string) => Parsed<T | undefined> {
  return (text) => (text === '' ? accepted(undefined) : parse(text));
}

export function oneOf<const T extends string>(...choices: T[]): (text: string) => Parsed<T> {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text);
    return choice === undefined ? refused(`${quote(text)} is not one of ${choices.join(', ')}`) : accepted(choice);
  };
}

export function parseSwitch(text: string): Parsed<boolean> {
  if (/^(true|1)$/i.test(text)) return accepted(true);
  return /^(false|0|)$/i.test(text) ? accepted(false) : refused(`${quote(text)} is neither true nor false`);
}

/** For a flag whose default is empty, and that otherwise names at least one `noun`. */
export function listOf(noun: string): (text: string) => Parsed<string[] | undefined> {
  return optional((text) => {
    const items = splitList(text);
    return items.length > 0 ? accepted(items) : refused(`it names no ${noun}`);
  });
}

export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}
