import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

import { endpointsOf, parseCloud } from '../../../controllers/azure-json/rules/clouds.js';
import { goFloat32, goString, marshalIndent, parseQuantity } from '../../../controllers/azure-json/rules/go-compat.js';
import { formatIdentityId, parseIdentityId } from '../../../controllers/azure-json/rules/resource-id.js';
import { identityId } from '../../support/azure.js';
import { refusalOf } from './inputs.js';

const seeded = { seed: 4, numRuns: 1000 };

describe('resource IDs', () => {
  test.each([
    identityId('Nodes', 'Sub'),
    `azure://${identityId('Nodes', 'Sub')}`,
    'azure:///SUBSCRIPTIONS/Sub//resourcegroups/ids/PROVIDERS/microsoft.managedidentity/userassignedidentities/Nodes/',
  ])('%s is accepted, and its names keep their case', (id) => {
    expect(parseIdentityId(id).value).toEqual({ subscription: 'Sub', resourceGroup: 'ids', name: 'Nodes' });
  });

  test.each([
    ['', /starts with neither/],
    [`AZURE://${identityId('a')}`, /starts with neither/],
    [`azure://azure://${identityId('a')}`, /starts with neither/],
    ['/subscriptions/s/resourceGroups/g', /not of the form/],
    [
      '/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d',
      /"Microsoft.Compute\/disks", not an identity/,
    ],
    [`${identityId('a')}/federatedIdentityCredentials/b`, /inside an identity/],
    [identityId('..'), /cannot be a name/],
    [identityId('a\n'), /cannot be a name/],
    [identityId('a'.repeat(2000)), /longer than/],
  ])('%j is refused', (id, why) => {
    expect(parseIdentityId(id).error).toMatch(why);
  });

  test('any three names survive formatting and parsing', () => {
    const name = fc.stringMatching(/^[\w(][-\w.()]{0,40}$/);
    fc.assert(
      fc.property(fc.record({ subscription: name, resourceGroup: name, name }), (id) => {
        expect(parseIdentityId(formatIdentityId(id)).value).toEqual({ ...id });
      }),
      seeded,
    );
  });
});

describe('quantities', () => {
  test.each([
    [7, 7],
    ['1.2', 1.2000000000000002],
    ['1.20', 1.2],
    ['1200m', 1.2],
    ['700m', 0.7000000000000001],
    ['-.5', -0.5],
    ['+2k', 2000],
    ['1E', 1e18],
    ['12e-1', 1.2000000000000002],
    ['2Ki', 2048],
    ['1.5Ki', 1536],
    ['0.0000000001', 1e-9],
    ['2.5n', 3.0000000000000004e-9],
    ['16Ei', 2 ** 63],
  ])('%j is %d, as in Go', (quantity, value) => {
    expect(parseQuantity(quantity)).toEqual({ ok: true, value });
  });

  test.each(['', '.', 'm', '1 m', '1K', '1e1.5', '1e999', '0x10'])('%j is refused', (text) => {
    expect(parseQuantity(text).error).toContain(JSON.stringify(text));
  });

  test.each([
    [1.2000000000000002, 1.2],
    [0.7000000000000001, 0.7],
    [16_777_217, 16_777_216],
    [1 / 3, 0.33333334],
    [-2.5, -2.5],
  ])('%d prints in 32 bits as %d', (value, printed) => {
    expect(goFloat32(value)).toBe(printed);
  });

  test('what is printed reads back as the same 32 bits', () => {
    fc.assert(
      fc.property(fc.float({ noNaN: true }), (single) => Math.fround(goFloat32(single)) === single),
      seeded,
    );
  });
});

describe('clouds', () => {
  test.each([
    ['', 'AzurePublicCloud'],
    ['AzureCloud', 'AzurePublicCloud'],
    ['azurechinacloud', 'AzureChinaCloud'],
    ['AZUREUSGOVERNMENT', 'AzureUSGovernmentCloud'],
    ['AzureGermanCloud', 'AzureGermanCloud'],
  ])('%j is written as %s', (given, written) => {
    expect(parseCloud(given).value.name).toBe(written);
  });

  test('an unknown cloud is refused with the known ones', () => {
    expect(parseCloud('AzureStackCloud').error).toMatch(/"AzureStackCloud" .* AzurePublicCloud, AzureChinaCloud/);
  });

  test("a lookup signs in at its own cloud's authority, for that cloud's audience", () => {
    expect(endpointsOf(parseCloud('AzureChinaCloud').value, {})).toEqual({
      authorityHost: 'https://login.chinacloudapi.cn',
      isPrivateAuthority: false,
      resourceManager: 'https://management.chinacloudapi.cn',
      scope: 'https://management.core.chinacloudapi.cn/.default',
    });
  });

  test('the German cloud has no lookups', () => {
    expect(refusalOf(() => endpointsOf(parseCloud('AzureGermanCloud').value, {})).reason).toBe('LookupUnsupported');
  });
});

describe('on any text', () => {
  const pieces = [
    '/',
    'azure://',
    identityId('a'),
    '..',
    '1',
    '007',
    '9'.repeat(30),
    '.',
    'e',
    'E',
    '-',
    'Ki',
    'm',
    '\ud800',
  ];
  const anyText = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }),
  );

  test.each([
    ['a resource ID', parseIdentityId, (id) => new URL(encodeURI(formatIdentityId(id)), 'file:').pathname.length > 0],
    ['a quantity', parseQuantity, Number.isFinite],
    ['a cloud', parseCloud, (cloud) => cloud.name.startsWith('Azure')],
  ])('%s is a usable value or a short error on one line', (_what, parse, isUsable) => {
    fc.assert(
      fc.property(anyText, (text) => {
        const parsed = parse(text);
        return parsed.ok ? isUsable(parsed.value) : /^".*" [^\n]{10,300}$/s.test(parsed.error);
      }),
      seeded,
    );
  });

  test('valid text reads back from the file unchanged', () => {
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (text) => {
        expect(JSON.parse(marshalIndent([goString(Buffer.from(text))]))).toEqual([text]);
      }),
      seeded,
    );
  });
});
