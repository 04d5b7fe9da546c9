import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';

import { createDefaultHttpClient, type HttpClient } from '@azure/core-rest-pipeline';
import {
  ClientCertificateCredential,
  ClientSecretCredential,
  type ClientSecretCredentialOptions,
  ManagedIdentityCredential,
  type TokenCredential,
  WorkloadIdentityCredential,
} from '@azure/identity';
import forge from 'node-forge';

import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';
import type { SignIn } from '../rules/identity.js';
import { unreadableFile, unusableCredential } from './errors.js';

const DEFAULT_TOKEN_FILE = '/var/run/secrets/azure/tokens/azure-identity-token';
const LARGEST_CERTIFICATE_BYTES = 1 << 20;
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** It sends no request. Workload identity takes what the AzureClusterIdentity leaves empty from `env`. */
export async function buildCredential(
  signIn: SignIn,
  options: ClientSecretCredentialOptions,
  env: NodeJS.ProcessEnv,
): Promise<TokenCredential> {
  const isWorkload = signIn.method === 'workload-identity';
  const clientId = signIn.clientId || (isWorkload ? env.AZURE_CLIENT_ID : undefined);
  const tenantId = signIn.tenantId || (isWorkload ? env.AZURE_TENANT_ID : undefined);
  if (!clientId) throw unusableCredential('spec.clientID is empty');
  if (signIn.method === 'managed-identity') {
    return withoutTokenExchange(new ManagedIdentityCredential({ ...options, clientId, httpClient: withoutProxy() }));
  }
  if (!tenantId || !/^[0-9a-z][-0-9a-z.]*$/i.test(tenantId)) {
    throw unusableCredential(`spec.tenantID ${quote(tenantId ?? '')} is not a tenant ID`);
  }

  switch (signIn.method) {
    case 'password':
      return new ClientSecretCredential(tenantId, clientId, signIn.password, options);
    case 'workload-identity': {
      const { AZURE_FEDERATED_TOKEN_FILE: given = '' } = env;
      const tokenFilePath = given || DEFAULT_TOKEN_FILE;
      await readMounted(tokenFilePath, 'the workload identity token');
      return new WorkloadIdentityCredential({ ...options, tenantId, clientId, tokenFilePath });
    }
    case 'certificate':
    case 'certificate-file': {
      const pem = toSigningPem(
        signIn.method === 'certificate' ? signIn.certificate : await readMounted(signIn.path, 'spec.certPath'),
      );
      if (!pem.ok) throw unusableCredential(`the certificate cannot be used: ${pem.error}`);
      return new ClientCertificateCredential(tenantId, clientId, { certificate: pem.value }, options);
    }
  }
}

async function readMounted(path: string, what: string): Promise<Buffer> {
  try {
    // The path comes from the cluster, and reading a device or a pipe would never end.
    const file = await stat(path);
    if (file.isFile() && file.size <= LARGEST_CERTIFICATE_BYTES) return await readFile(path);
  } catch {
    // The error below covers this case too.
  }
  throw unreadableFile(what, path);
}

/** The token endpoint is on the node itself. The SDK would send its requests to any proxy, which would see the token. */
function withoutProxy(): HttpClient {
  const direct = createDefaultHttpClient();
  return { sendRequest: (request) => direct.sendRequest(Object.assign(request, { agent: undefined })) };
}

/**
 * In a pod that is also set up for workload identity, the SDK silently signs in that way instead, at the public
 * cloud's authority. It decides by the environment before its first `await`, so no other code sees the gap.
 */
function withoutTokenExchange(credential: TokenCredential): TokenCredential {
  return {
    getToken(scopes, options) {
      const tokenFile = process.env.AZURE_FEDERATED_TOKEN_FILE;
      delete process.env.AZURE_FEDERATED_TOKEN_FILE;
      try {
        return credential.getToken(scopes, options);
      } finally {
        if (tokenFile !== undefined) process.env.AZURE_FEDERATED_TOKEN_FILE = tokenFile;
      }
    },
  };
}

/**
 * Turns a certificate and its key, in PEM or in PKCS#12 without a password, into the PEM that the SDK signs with.
 * The SDK names the first certificate that it finds, so we keep only the key's own from a chain.
 */
function toSigningPem(contents: Buffer): Parsed<string> {
  try {
    const pem = contents.includes('-----BEGIN') ? contents.toString() : pkcs12ToPem(contents);
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType !== 'rsa') return refused('its key is not an RSA key');
    const certificate = pem.match(PEM_CERTIFICATE)?.find((each) => new X509Certificate(each).checkPrivateKey(key));
    if (!certificate) return refused('it holds no certificate for its private key');
    return accepted(
      `${key.export({ type: 'pkcs8', format: 'pem' }).toString()}${new X509Certificate(certificate).toString()}`,
    );
  } catch {
    // A parser's own message can quote the key.
    return refused('it is not a certificate with its private key, in PEM or PKCS#12, without a password');
  }
}

function pkcs12ToPem(contents: Buffer): string {
  const archive = forge.pkcs12.pkcs12FromAsn1(forge.asn1.fromDer(contents.toString('binary')), '');
  // Forge leaves `key` and `cert` null where they are not RSA, whatever its types say.
  return archive.safeContents
    .flatMap(({ safeBags }) => safeBags)
    .map(
      ({ key, cert }) => (key ? forge.pki.privateKeyToPem(key) : '') + (cert ? forge.pki.certificateToPem(cert) : ''),
    )
    .join('');
}
