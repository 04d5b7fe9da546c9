import { readFileSync } from 'node:fs';

import { load } from 'js-yaml';

import { output } from '../../sandbox/child.js';

// What a program that was written for a build can depend on, as lists of names that two builds are compared by.

/** The path and type of every field, as in `runs[].runId: string`. */
export function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [`${path}: list`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (typeof value !== 'object' || value === null) return [`${path}: ${typeof value}`];
  return [`${path}: object`, ...Object.entries(value).flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`))];
}

/** Each command with each of its flags and variables, as its help lists them. */
export async function flagsOf(main: string) {
  const help = (...command: string[]) => output({ file: process.execPath, args: [main, 'help', ...command], env: {} });
  const commands = (await help()).match(/(?<=^ {2})(?!help)[a-z]+(?= {2})/gm);
  const helps = await Promise.all(commands.map((command) => help(command)));
  const names = /(?<=^ {2}(-\w, )?)--?[\w-]+|EVENKEEL_\w+/gm;
  return commands.flatMap((command, index) => helps[index].match(names).map((name) => `${command} ${name}`));
}

/** Our own metrics, and each of the labels that they have a value for. */
export function metricsOf(text: string) {
  const isOurs = (name: string) => !/^(temporal|nodejs|process)_/.test(name);
  const types = [...text.matchAll(/^# TYPE (\w+ \w+)/gm)].map(([, type]) => type);
  const labels = [...text.matchAll(/^(\w+)\{(.*)\}/gm)].flatMap(([, name, pairs]) =>
    pairs.match(/\w+(?==")/g).map((label) => `${name}{${label}}`),
  );
  return [...types, ...labels].filter(isOurs);
}

/** The chart's values and the alerts' names. */
export function chartOf(pathOf: (file: string) => string) {
  const read = (file: string) => readFileSync(pathOf(`deploy/chart/${file}`), 'utf8');
  return [...fieldsOf(load(read('values.yaml'))), ...read('files/alerts.yaml').match(/alert: \w+/g)];
}

export function missingFrom(today: string[], released: string[]) {
  return [...new Set(released)].filter((name) => !today.includes(name));
}
