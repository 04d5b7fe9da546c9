import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';

import forge from 'node-forge';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';

import { AzureClient } from '../../../controllers/azure-json/clients/client.js';
import { endpointsOf, parseCloud } from '../../../controllers/azure-json/rules/clouds.js';
import { signInOf } from '../../../controllers/azure-json/rules/identity.js';
import { parseIdentityId } from '../../../controllers/azure-json/rules/resource-id.js';
import { AzureStandIn } from '../../../sandbox/azure/stand-in.js';
import { createAuthority } from '../../../sandbox/certificates.js';
import { identityId } from '../../support/azure.js';
import { inputs, refusalOf } from './inputs.js';
import { startForwardProxy } from '../../support/forward-proxy.js';

const PASSWORD = 'marker-password';
const authority = createAuthority();
const pair = authority.issue({ commonName: 'app-1' });
const azure = await AzureStandIn.start(authority);
const folder = mkdtempSync(join(tmpdir(), 'evenkeel-azure-'));
const principal = { tenantId: 'ten-1', clientId: 'app-1' };

afterAll(async () => {
  await azure.close();
  rmSync(folder, { recursive: true });
});

beforeEach(() => {
  azure.faults.clear();
  azure.requests.length = 0;
  azure.directory.register({ ...principal, password: PASSWORD, certificate: pair.cert, federatedToken: 'federated' });
  azure.setIdentity(identityId('nodes'), 'cid-9');
});

function write(name: string, contents: string | Buffer) {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

function pkcs12(password: string) {
  const chain = [authority.cert, pair.cert].map((pem) => forge.pki.certificateFromPem(pem));
  const archive = forge.pkcs12.toPkcs12Asn1(forge.pki.privateKeyFromPem(pair.key), chain, password, {
    algorithm: '3des',
  });
  return Buffer.from(forge.asn1.toDer(archive).getBytes(), 'binary');
}

const newClient = (options = {}) => new AzureClient({ ca: azure.ca, env: {}, timeoutMs: 30_000, ...options });

function lookupOf({ id = identityId('nodes'), ...changes } = {}) {
  return {
    id: parseIdentityId(id).value,
    signIn: signInOf(inputs({ stored: PASSWORD, ...changes }).principal),
    endpoints: endpointsOf(parseCloud('').value, { authorityHost: azure.url, resourceManager: azure.url }),
  };
}

async function failureOf(client: AzureClient, lookup = lookupOf()) {
  const error = await client.clientIdOf(lookup).then(
    () => expect.unreachable('the lookup succeeded'),
    (error) => error,
  );
  expect(inspect(error, { depth: null, showHidden: true })).not.toMatch(/marker-password|stand-in-token|PRIVATE KEY/);
  return error.report;
}

describe('signing in', () => {
  const certificate = { type: 'ServicePrincipalCertificate' };

  test.each([
    ['a password, cut of its newline', () => ({ stored: `${PASSWORD}\n`, identity: { tenantID: 'ten-1\n' } })],
    ['a manual service principal', () => ({ identity: { type: 'ManualServicePrincipal' } })],
    ['a PEM chain in any order', () => ({ identity: certificate, stored: authority.cert + pair.cert + pair.key })],
    ['a PKCS#12 archive', () => ({ identity: certificate, stored: pkcs12('') })],
    ['a certificate file', () => ({ identity: { ...certificate, certPath: write('app.pfx', pkcs12('')) } })],
    ['workload identity', () => ({ identity: { type: 'WorkloadIdentity' } })],
  ])('works with %s', async (_how, changes) => {
    const client = newClient({ env: { AZURE_FEDERATED_TOKEN_FILE: write('token', 'federated\n') } });
    expect(await client.clientIdOf(lookupOf(changes()))).toBe('cid-9');
  });

  test("workload identity falls back on the pod's own IDs", async () => {
    const env = {
      AZURE_FEDERATED_TOKEN_FILE: write('token', 'federated'),
      AZURE_TENANT_ID: 'ten-1',
      AZURE_CLIENT_ID: 'app-1',
    };
    const identity = { type: 'WorkloadIdentity', tenantID: '', clientID: '' };
    expect(await newClient({ env }).clientIdOf(lookupOf({ identity }))).toBe('cid-9');
  });

  test('managed identity stays managed identity, and passes no proxy, in a pod that is set up for both', async () => {
    azure.directory.register({ ...principal, managed: true });
    // The SDK fixes its managed identity endpoint for the life of a process.
    const script = `
      import { AzureClient } from './controllers/azure-json/clients/client.ts';
      console.log(await new AzureClient({ timeoutMs: 30000 }).clientIdOf(JSON.parse(process.argv[1])));`;
    const lookup = JSON.stringify(lookupOf({ identity: { type: 'UserAssignedMSI' } }));
    const proxy = await startForwardProxy();
    const env = {
      ...azure.env(write('ca.pem', azure.ca)),
      HTTPS_PROXY: proxy.url,
      AZURE_TENANT_ID: 'ten-1',
      AZURE_FEDERATED_TOKEN_FILE: write('token', 'federated'),
    };
    const args = ['--import', 'tsx', '--input-type=module', '--eval', script, lookup];
    expect((await promisify(execFile)(process.execPath, args, { env })).stdout).toBe('cid-9\n');
    expect(azure.requests.map(({ kind }) => kind)).toEqual(['token', 'lookup']);
    expect(proxy.requests, 'only the lookup is tunnelled').toHaveLength(1);
  });

  test.each([
    [() => ({ identity: certificate, stored: pkcs12('locked') }), /without a password/],
    [() => ({ identity: certificate, stored: pair.cert }), /with its private key/],
    [() => ({ identity: certificate, stored: authority.cert + pair.key }), /no certificate for its private key/],
    [() => ({ identity: { ...certificate, certPath: folder } }), /spec.certPath, .* is not a file/],
    [() => ({ identity: { type: 'WorkloadIdentity' } }), /workload identity token, .* is not a file/],
    [() => ({ identity: { tenantID: 'a/b' } }), /"a\/b" is not a tenant ID/],
    [() => ({ identity: { clientID: '' } }), /clientID is empty/],
  ])('sends nothing with an unusable credential (%#)', async (changes, why) => {
    const client = newClient({ env: { AZURE_FEDERATED_TOKEN_FILE: join(folder, 'absent') } });
    const report = await failureOf(client, lookupOf(changes()));
    expect(report).toMatchObject({
      reason: expect.stringMatching(/^Credential/),
      lasting: true,
      message: expect.stringMatching(why),
    });
    expect(azure.requests).toEqual([]);
  });

  test('is refused for the one type that the SDK has no credential for', () => {
    const identity = { type: 'UserAssignedIdentityCredential' };
    expect(refusalOf(() => lookupOf({ identity })).reason).toBe('UnsupportedIdentityType');
  });

  test.each([
    ['password', () => ({ stored: 'wrong' })],
    ['certificate', () => ({ identity: certificate, stored: authority.cert + authority.key })],
  ])('fails lastingly with the wrong %s', async (_what, changes) => {
    expect(await failureOf(newClient(), lookupOf(changes()))).toMatchObject({
      reason: 'AzureSignInRefused',
      lasting: true,
      message: expect.stringContaining('HTTP 401 invalid_client (AADSTS7000215)'),
    });
  });

  test('happens once for many lookups, and again for a new password', async () => {
    const client = newClient();
    await Promise.all(Array.from({ length: 20 }, () => client.clientIdOf(lookupOf())));
    expect(azure.received('token')).toHaveLength(1);
    expect((await failureOf(client, lookupOf({ stored: 'rotated' }))).reason).toBe('AzureSignInRefused');
  });

  test('happens again after Azure has refused the token', async () => {
    const client = newClient();
    await client.clientIdOf(lookupOf());
    azure.directory.revokeTokens();
    expect(await failureOf(client)).toMatchObject({ reason: 'AzureUnauthorized', lasting: true });
    expect(await client.clientIdOf(lookupOf())).toBe('cid-9');
  });
});

describe('a lookup', () => {
  test("asks the identity's subscription, not the cluster's", async () => {
    await newClient().clientIdOf(lookupOf());
    expect(azure.received('lookup').map(({ path }) => path)).toEqual([identityId('nodes', 'sub-9')]);
  });

  test('names a missing role, a missing identity and a missing client ID', async () => {
    azure.directory.register({ ...principal, password: PASSWORD, subscriptions: ['sub-9'] });
    azure.setIdentity(identityId('half-made'), undefined);
    const client = newClient();
    const ids = [identityId('nodes', 'sub-0'), identityId('absent'), identityId('half-made')];
    expect(await Promise.all(ids.map((id) => failureOf(client, lookupOf({ id }))))).toMatchObject([
      { reason: 'AzureForbidden', lasting: true, message: expect.stringContaining('403 AuthorizationFailed') },
      { reason: 'AzureIdentityNotFound', lasting: true, message: expect.stringContaining('404 ResourceNotFound') },
      { reason: 'AzureNoClientID', lasting: true },
    ]);
  });

  test.each(
    ['discovery', 'token', 'lookup'].flatMap((on) => [
      [
        { on, type: 'error', status: 429, retryAfterSeconds: 7 },
        { reason: 'AzureThrottled', retryAfterMs: 7000 },
      ],
      [{ on, type: 'error', status: 503, code: 'Busy' }, { message: expect.stringContaining('HTTP 503 Busy') }],
      [{ on, type: 'garbage', status: 502 }, { reason: 'AzureUnavailable' }],
      [
        { on, type: 'reset' },
        { reason: 'AzureUnreachable', message: expect.stringContaining('ECONNRESET') },
      ],
    ]),
  )('is tried once on %j, and works as soon as that has passed', async (fault, expected) => {
    const client = newClient();
    const injected = azure.faults.inject(fault);
    const report = await failureOf(client);
    expect(report).toMatchObject(expected);
    expect([report.lasting, injected.hits]).toEqual([undefined, 1]);
    injected.clear();
    expect(await client.clientIdOf(lookupOf())).toBe('cid-9');
  });

  test.each([
    ['discovery', 'AzureUnavailable'],
    ['token', 'AzureUnavailable'],
    ['lookup', 'AzureNoClientID'],
  ])('takes nothing from a web page sent as the %s answer', async (on, reason) => {
    azure.faults.inject({ on, type: 'garbage', status: 200 });
    expect((await failureOf(newClient())).reason).toBe(reason);
  });

  test.each(['discovery', 'token', 'lookup'])('gives up on a %s request that hangs', async (on) => {
    azure.faults.inject({ on, type: 'hang' });
    expect(await failureOf(newClient({ timeoutMs: 500 }))).toMatchObject({
      reason: 'AzureUnreachable',
      message: expect.stringContaining('timed out'),
    });
  });

  test('sends no credential to a server that it does not trust', async () => {
    expect((await failureOf(newClient({ ca: pair.cert }))).reason).toBe('AzureUnreachable');
    expect(azure.requests).toEqual([]);
  });
});
