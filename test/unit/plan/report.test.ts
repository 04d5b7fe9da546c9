import { describe, expect, test } from 'vitest';

import { failuresOf } from '../../../cli/plan/gate.js';
import { renderMarkdown } from '../../../cli/plan/markdown.js';
import { causedBy } from '../../../cli/plan/relative.js';
import { renderReport } from '../../../cli/plan/render.js';
import { buildReport, exitCodeOf } from '../../../cli/plan/report.js';
import { render } from '../../../cli/terminal.js';
import { SECRET_UNREADABLE } from '../../../engine/rules/kubernetes/unreadable-secret.js';

const planOf = (name: string, rest = {}) => ({
  target: { kind: 'Ingress', namespace: 'shop', name },
  changes: [],
  problems: [],
  ...rest,
});
const change = (rest = {}) => ({ action: 'update', kind: 'route', name: 'r', fields: [], ...rest });
const reportOf = (plans, { offline = false, error = undefined } = {}) =>
  buildReport([{ controller: 'ingress', plans, error }], { offline });
const textOf = (...plans) => render(renderReport(reportOf(plans)));
const DOWN = { reason: 'GatewayUnreachable', message: 'the gateway is down' };

test('the exit code is 0 for no change, 1 for any change, and 2 when something could not be read', () => {
  const changed = planOf('a', { changes: [change({ heldBy: 'guard' })] });
  expect(exitCodeOf(reportOf([planOf('a', { problems: [DOWN] })]))).toBe(0);
  expect(exitCodeOf(reportOf([changed]))).toBe(1);
  expect(exitCodeOf(reportOf([changed, planOf('b', { unknown: DOWN })]))).toBe(2);
  expect(exitCodeOf(reportOf([], { error: DOWN }))).toBe(2);
  expect(exitCodeOf(reportOf([planOf('b', { unknown: DOWN })], { offline: true }))).toBe(0);
});

test('the diff shows each change with what holds it back or explains it', () => {
  const node = (host: number) => ({ host: `10.0.0.${host}`, port: 8080, weight: 1 });
  const fields = [{ path: 'uris', after: ['/a'] }];
  const correction = { id: 'WildcardHost', description: 'a wildcard host matches one label only', reroutes: true };
  const changes = [
    change({ action: 'create', name: 'one', fields }),
    change({ action: 'delete', name: 'old', heldBy: 'guard' }),
    change({ action: 'create', name: 'two', fields }),
    change({
      correction,
      fields: [
        { path: 'priority', before: 1, after: 2 },
        { path: 'key', secret: true },
      ],
    }),
    change({ kind: 'upstream', fields: [{ path: 'nodes', before: [node(1), node(2)], after: [node(2), node(3)] }] }),
  ];
  const problems = [{ reason: 'TLSSecretMissing', message: 'there is no Secret shop/tls', fix: 'Create it.' }];
  expect(textOf(planOf('converged'), planOf('store', { changes, problems }))).toBe(`Summary
  Ingress shop/store is blocked by TLSSecretMissing
  route old is deleted (held by the deletion guard)
  Ingress shop/store may be re-routed by the correction WildcardHost: a wildcard host matches one label only
  upstream r changes its nodes
  each of route one, route two is created

Ingress shop/store
  + create route one
  + create route two
      + uris: ["/a"]
  - delete route old (held by the deletion guard)
  ~ update route r
      correction WildcardHost: a wildcard host matches one label only
      warning: this can change where requests go
      ~ priority: 1 -> 2
      ~ key: (secret, changed)
  ~ update upstream r
      ~ nodes:
          - {"host":"10.0.0.1","port":8080,"weight":1}
          + {"host":"10.0.0.3","port":8080,"weight":1}
  ! TLSSecretMissing: there is no Secret shop/tls
    Create it.

Plan: 2 to create, 2 to update, 1 to delete (1 held, 1 deliberate correction, 1 can change where requests go). 1 problem.
`);
});

test('a plan that could not see everything never says "No changes"', () => {
  expect(textOf(planOf('a'))).toBe('No changes. Compared 1 object.\n');
  expect(textOf(planOf('a', { unknown: DOWN }), planOf('b', { unknown: DOWN }))).toBe(
    'not compared in full: Ingress shop/a, Ingress shop/b: the gateway is down\n\n' +
      'Incomplete plan: 0 to create, 0 to update, 0 to delete.\n',
  );
});

test('a field marked secret shows no value, even if a controller left one on it', () => {
  const report = reportOf([
    planOf('a', { changes: [change({ fields: [{ path: 'key', secret: true, after: 'hunter2' }] })] }),
  ]);
  expect(JSON.stringify(report) + render(renderReport(report))).not.toContain('hunter2');
});

test('a Secret that may not be read is named as a gap, and is no error', () => {
  const plans = [planOf('a', { unknown: SECRET_UNREADABLE }), planOf('b', { unknown: SECRET_UNREADABLE })];
  expect(exitCodeOf(reportOf(plans))).toBe(0);
  expect(textOf(...plans)).toMatch(/^not compared in full: Ingress shop\/a, Ingress shop\/b: Secrets may not be read/);
  expect(textOf(...plans)).toContain('No changes in what was compared.');

  const relative = buildReport([{ controller: 'ingress', plans }], { relative: true });
  expect([relative.objects, relative.uncompared]).toEqual([[], [{ ...SECRET_UNREADABLE, objects: 2 }]]);
  expect(render(renderReport(relative))).toContain('not compared in full: 2 objects: Secrets may not be read');
});

describe('what files cause', () => {
  const blocked = (field: string) => ({ reason: 'InvalidPath', message: `${field} is bad` });
  const fields = (...paths: string[]) => paths.map((path) => ({ path, after: 1 }));

  test('is what only the plan with them has', () => {
    const without = [planOf('a', { changes: [change({ fields: fields('x') })], problems: [blocked('paths[0]')] })];
    const withFiles = [
      planOf('a', { changes: [change({ fields: fields('x', 'y') })], problems: [blocked('paths[1]'), blocked('tls')] }),
    ];
    expect(causedBy(withFiles, without, false)).toMatchObject([
      { changes: [{ fields: fields('y') }], problems: [blocked('tls')] },
    ]);
    expect(causedBy(without, without, false)).toMatchObject([{ changes: [], problems: [] }]);
  });

  test('includes a change that they release from a pause', () => {
    const effects = [{ type: 'unprotected', subject: 'shop/', text: 'loses its login' }];
    const plan = (heldBy) => planOf('a', { changes: [change({ heldBy, fields: fields('x') })], effects });
    expect(causedBy([plan(undefined)], [plan('pause')], false)).toEqual([plan(undefined)]);
  });

  test('is an update or a deletion, when a base stands for the cluster', () => {
    const child = (name, after) => change({ action: 'create', name, fields: [{ path: 'key', after }] });
    const base = [
      planOf('a', { changes: [child('same', 1), child('edited', 1)] }),
      planOf('b', { changes: [child('gone', 1)] }),
    ];
    const now = [planOf('a', { changes: [child('same', 1), child('edited', 2)] })];
    expect(causedBy(now, base, true).flatMap(({ changes }) => changes)).toMatchObject([
      { action: 'update', name: 'edited', fields: [{ path: 'key', before: 1, after: 2 }] },
      { action: 'delete', name: 'gone' },
    ]);
  });
});

test('--fail-on fails on what it names alone, held or not, and never on a pause', () => {
  const plans = [
    planOf('a', { problems: [DOWN] }),
    planOf('b', { problems: [{ reason: 'Paused', message: 'paused' }] }),
    planOf('c', { changes: [change({ action: 'delete', heldBy: 'guard' })] }),
    planOf('d', { changes: [change()], effects: [{ type: 'unprotected', subject: 'shop/', text: 'loses its login' }] }),
  ];
  const subjects = (check) => failuresOf([check], plans, []).flatMap((failure) => failure.subjects);
  expect(['problem', 'deletion', 'unprotected'].map(subjects)).toEqual([
    ['Ingress shop/a'],
    ['Ingress shop/c'],
    ['shop/'],
  ]);
  const failures = failuresOf(['deletion'], plans, []);
  expect(exitCodeOf(buildReport([{ controller: 'ingress', plans }], { failures }))).toBe(3);
});

describe('Markdown', () => {
  test("keeps users' text inside code, whatever it holds", () => {
    const text = '`` @team <img src=x> [a](b)\n```\n# heading';
    const plan = planOf('a', {
      changes: [change({ name: text, fields: [{ path: 'uri', after: text }] })],
      effects: [{ type: 'rerouted', subject: text, text: 'falls to', detail: text }],
      problems: [{ reason: 'InvalidPath', message: text, fix: text }],
      unknown: { reason: 'GatewayUnreachable', message: text },
    });
    const markdown = renderMarkdown(reportOf([plan]));
    const prose = markdown.replace(/^(`{3,})diff\n[^]*?^\1`*$/m, '').replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, '');
    expect(markdown).toContain('@team');
    expect(prose).not.toMatch(/`|@team|<img|\[a\]|heading/);
  });

  test('fits a comment however large the plan, and keeps the gravest', () => {
    const plans = Array.from({ length: 2000 }, (_, index) =>
      planOf(`n${index}`, { changes: [change({ fields: [{ path: `field${index}`, after: 'x'.repeat(100) }] })] }),
    );
    const effects = [{ type: 'unprotected', subject: 'shop/', text: 'loses its login' }];
    const markdown = renderMarkdown(reportOf([...plans, planOf('z', { changes: [change()], effects })]));
    expect(markdown.length).toBeLessThan(65_000);
    expect(markdown).toMatch(/Summary\n\n- `shop\/` loses its login\n[^]*left out for length/);
  });
});
