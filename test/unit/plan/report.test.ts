import { expect, test } from 'vitest';

import { renderReport } from '../../../cli/plan/render.js';
import { buildReport, exitCodeOf } from '../../../cli/plan/report.js';
import { render } from '../../../cli/terminal.js';

const planOf = (name: string, rest = {}) => ({
  target: { kind: 'Ingress', namespace: 'shop', name },
  changes: [],
  problems: [],
  ...rest,
});
const change = (rest = {}) => ({ action: 'update', kind: 'route', name: 'r', fields: [], ...rest });
const reportOf = (plans, { offline = false, error = undefined } = {}) =>
  buildReport([{ controller: 'ingress', plans, error }], [], offline);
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
  expect(textOf(planOf('converged'), planOf('store', { changes, problems }))).toBe(`Ingress shop/store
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
