import { readFileSync } from 'node:fs';

import { load } from 'js-yaml';
import { expect, test } from 'vitest';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { commandLineOf } from '../../../cli/program.js';
import { packagePath } from '../../../sandbox/paths.js';

const read = (file: string) => readFileSync(packagePath(file), 'utf8');

test('the chart grants each controller exactly the rights that it declares', () => {
  const declared = Object.fromEntries(EVENKEEL.controllers.map(({ name, rights }) => [name, rights]));
  expect(load(read('deploy/chart/files/rights.yaml'))).toEqual(declared);
});

test('the chart has a switch for each controller', () => {
  const names = EVENKEEL.controllers.map(({ name }) => name).sort();
  expect(Object.keys(load(read('deploy/chart/values.yaml')).controllers).sort()).toEqual(names);
  const schema = JSON.parse(read('deploy/chart/values.schema.json'));
  expect(Object.keys(schema.properties.controllers.properties).sort()).toEqual(names);
});

test("the chart carries the package's version", () => {
  const { version } = JSON.parse(read('package.json'));
  expect(load(read('deploy/chart/Chart.yaml'))).toMatchObject({ version, appVersion: version });
});

test('the configuration reference lists each flag of evenkeel run with its default, and the chart accepts no other', () => {
  const program = commandLineOf(EVENKEEL);
  const flags = program.commands
    .find((command) => command.name() === 'run')
    .options.map(({ long, description }) => [long, /\(default: (\S+),/.exec(description)?.[1] ?? '']);
  const rows = [...read('docs/configuration.md').matchAll(/^\| `(--[\w-]+)` +\| (?:`(\S+)`)?/gm)];

  expect(Object.fromEntries(rows.map(([, flag, value = '']) => [flag, value]))).toEqual(Object.fromEntries(flags));
  const { settings } = JSON.parse(read('deploy/chart/values.schema.json')).properties;
  expect(settings.propertyNames.enum).toEqual(flags.map(([long]) => long.slice(2)).sort());
});

test('each alert has a test, and a row that says what to do', () => {
  const alerts = load(read('deploy/chart/files/alerts.yaml')).groups[0].rules.map(({ alert }) => alert);
  for (const file of ['test/package/alerts.test.yaml', 'docs/monitoring.md'])
    expect(new Set(read(file).match(/\bEvenkeel[A-Z]\w+/g))).toEqual(new Set(alerts));
});

test('the lock file names no registry', () => {
  expect(read('package-lock.json')).not.toContain('"resolved"');
});
