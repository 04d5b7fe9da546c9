import { expect, test } from 'vitest';

import { diagnose } from '../../../controllers/azure-json/diagnose.js';
import { AUTHORITY_HOST, LOOKUP_RATE, WATCH_FILTER } from '../../../controllers/azure-json/flags.js';

test('an endpoint must be plain HTTPS, and is never quoted back', () => {
  expect(AUTHORITY_HOST.parse('https://login.example/').value).toBe('https://login.example');
  for (const text of [
    'http://login.example',
    'login.example',
    'https://me:hunter2@login.example',
    'https://a.example?b',
  ]) {
    expect(AUTHORITY_HOST.parse(text).error).toBe('expected an https:// address with no user, query or fragment');
  }
});

test('a rate is above zero, and a filter is a label value', () => {
  expect(['0.5', '25', '0', '-1', '1e3'].map((text) => LOOKUP_RATE.parse(text).value)).toEqual([
    0.5,
    25,
    undefined,
    undefined,
    undefined,
  ]);
  expect(WATCH_FILTER.parse('a=b').error).toBe('"a=b" is not a label value');
});

function clusterWith({ versions = ['v1beta1'], leases = [], secrets = [] }) {
  return {
    serves: async ({ version }) => versions.includes(version),
    pages: async function* ({ kind }) {
      yield kind === 'Lease' ? leases : secrets;
    },
  };
}

test('doctor names the version of Cluster API, and tells a running CAPZ from its old Lease', async () => {
  const renewedAt = (time) => [{ spec: { renewTime: new Date(time).toISOString() } }];
  expect(await diagnose(clusterWith({ leases: renewedAt(Date.now()) }), 'shared')).toMatchObject([
    { result: 'ok', message: 'read as v1beta1' },
    { result: 'ok', message: expect.stringMatching(/^running/) },
    { result: 'ok' },
  ]);
  expect((await diagnose(clusterWith({ leases: renewedAt(0) }), 'shared'))[1].message).toMatch(/^no CAPZ/);
});

test('doctor gives a fix for missing CRDs, and for Secrets that were not handed back', async () => {
  const [kinds, , secrets] = await diagnose(clusterWith({ versions: [], secrets: [{}] }), 'shared');
  expect(kinds).toMatchObject({ result: 'failed', fix: expect.stringContaining('Install Cluster API') });
  expect(secrets).toMatchObject({ result: 'warning', fix: expect.any(String) });
});
