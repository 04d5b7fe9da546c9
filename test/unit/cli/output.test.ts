import { readFileSync } from 'node:fs';

import fc from 'fast-check';
import { expect, test } from 'vitest';

import { verdictOf } from '../../../cli/description.js';
import { renderError } from '../../../cli/errors.js';
import { EVENKEEL } from '../../../cli/evenkeel.js';
import { commandLineOf } from '../../../cli/program.js';
import { hasColour, render, renderJson, styled, table } from '../../../cli/terminal.js';
import { statusView } from '../../../cli/views/status.js';
import { guessUiUrl } from '../../../engine/clients/temporal/links.js';
import { fixOf, renderSummary } from '../../../engine/rules/details.js';
import { Fault } from '../../../engine/rules/fault.js';
import { packagePath } from '../../../sandbox/paths.js';
import { prose } from '../../../util/markdown.js';

const object = { kind: 'Ingress', namespace: 'shop', name: 'store' };
const anyText = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: 'binary-ascii', maxLength: 40 }));

test('no control character reaches the terminal, and JSON still says the same', () => {
  fc.assert(
    fc.property(anyText, (text) => {
      expect(render([[text, styled('red', text)]]).slice(0, -1)).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(renderJson({ text }, 0).slice(0, -1)).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(JSON.parse(renderJson({ text }))).toEqual({ text });
    }),
    { examples: [['\x1b]0;title\x07\u009b2J\u202e\u{e0041}\r\n']] },
  );
});

test('colour is only for a terminal that wants it, and does not move columns', () => {
  expect(hasColour({ isTTY: true }, { NO_COLOR: '' })).toBe(true);
  expect([
    hasColour({}, {}),
    hasColour({ isTTY: true }, { NO_COLOR: '1' }),
    hasColour({ isTTY: true }, { TERM: 'dumb' }),
  ]).not.toContain(true);
  const rows = table([
    [styled('red', 'a'), 'x'],
    ['b\n', 'y'],
  ]);
  expect(render(rows, true)).toBe('\x1b[31ma\x1b[0m    x\nb\\n  y\n');
});

test("an error is one line, and only a Fault's words are trusted", () => {
  const fault = new Fault({ reason: 'Any', message: 'it\nbroke', fix: 'Mend it.' });
  expect(render(renderError(fault))).toBe('error: it\\nbroke. Mend it.\n');
  expect(render(renderError(new Error('hunter2')))).not.toContain('hunter2');
  expect(render(renderError(new Error('install\n  this'), { showsAnyError: true }))).toBe('error: install\n  this\n');
});

test('one outage does not fill a screen, and an empty list without a worker is not good news', () => {
  const waiting = { controller: 'ingress', state: 'Waiting', reason: 'GatewayUnreachable', message: 'down' };
  const objects = Array.from({ length: 50 }, (_, index) => ({
    ...waiting,
    object: { ...object, name: `store-${index}` },
  }));
  const report = { objects, unhealthy: [], totals: {}, workers: 1, warnings: [] };
  expect(render(statusView(report, 0, 10))).toMatch(/store-9 .*\nand 40 more /);
  expect(render(statusView(report, 0))).toContain('store-49');

  expect(render(statusView({ ...report, objects: [] }, 0))).toBe('Everything has converged.\n');
  const unhealthy = objects.map((entry) => ({ ...entry, reason: 'ServiceMissing' }));
  expect(render(statusView({ ...report, objects: [], unhealthy }, 0, 10))).toMatch(
    /^UNHEALTHY[^]*and 40 more [^]*-0"\.\n$/,
  );
  const warnings = [{ reason: 'NoWorker', message: 'no worker' }];
  expect(render(statusView({ ...report, objects: [], warnings }, 0))).toBe('warning: no worker\n');
});

test('an object with no open run counts as converged only if a comparison agrees', () => {
  const closed = (state) => ({ type: 'closed', status: { state, reason: state, message: 'then' } });
  const stateOf = (tracking, plan = {}) => verdictOf(object, tracking, { changes: [], problems: [], ...plan }).state;
  expect(stateOf(closed('Converged'))).toBe('Converged');
  expect(stateOf(closed('Blocked'))).toBe('Converged');
  expect(stateOf(closed('Converged'), { changes: [{}] })).toBe('OutOfSync');
  expect(stateOf({ type: 'none' }, { problems: [{ reason: 'Invalid' }] })).toBe('OutOfSync');
  expect(stateOf(closed('Blocked'), { unknown: {} })).toBe('Unknown');
  expect(stateOf({ type: 'unreachable' })).toBe('Converged');
  expect(stateOf({ type: 'unreachable' }, { unknown: {} })).toBe('Unknown');
});

test("a fix names its object, unless it is another's fix", () => {
  const fix = 'Run "evenkeel resume".';
  expect(fixOf({ object, state: 'Paused', fix })).toBe('Run "evenkeel resume ingress/shop/store".');
  expect(fixOf({ object, state: 'Waiting', fix })).toBe(fix);
});

test('outside code spans, Markdown gets only plain words', () => {
  expect(prose('Secret shop/tls is "not PEM" (twice).')).toBe('Secret `shop/tls` is `"not PEM"` (twice).');
  fc.assert(
    fc.property(anyText, (text) => {
      const outside = prose(text).replace(/(`+)(?!`).*?(?<!`)\1(?!`)/g, '');
      expect(outside).toMatch(/^[\p{L}\p{N} '%().,;:-]*$/u);
      expect(outside).not.toMatch(/[\p{L}\p{N}][.:][\p{L}\p{N}]/u);
    }),
    { examples: [['www.example.com ``a` "b" c" [d](e)']], numRuns: 500 },
  );
});

test("a summary fits Temporal's limit whatever woke the run", () => {
  for (const cause of ['€'.repeat(200), '` '.repeat(100), '"\\'.repeat(100)]) {
    const summary = renderSummary({ ...object, name: 'n'.repeat(253) }, [cause]);
    expect(Buffer.byteLength(JSON.stringify(summary))).toBeLessThan(400);
  }
});

test.for([
  ['localhost:7233', 'http://localhost:8233'],
  ['prod.a1b2c.tmprl.cloud:7233', 'https://cloud.temporal.io'],
  ['temporal-frontend.temporal:7233', undefined],
])('the UI of %s is guessed only where that is safe', ([address, url]) => expect(guessUiUrl({ address })).toBe(url));

test('every command has examples in its help, and a place in the reference', () => {
  const reference = readFileSync(packagePath('docs', 'commands.md'), 'utf8');
  const program = commandLineOf(EVENKEEL);
  for (const command of program.commands.filter((each) => each.name() !== '__complete')) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toContain(`evenkeel ${command.name()}`);
    expect(help).toContain('Examples:');
    expect(reference).toContain(`\`${command.name()}`);
  }
});
