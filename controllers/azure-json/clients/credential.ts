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

import type { SignIn } from '../rules/identity.js';
import { quote } from '../../../engine/rules/text.js';
import { toSigningPem } from './certificate.js';
import { unreadableFile, unusableCredential } from './errors.js';

const DEFAULT_TOKEN_FILE = '/var/run/secrets/azure/tokens/azure-identity-token';
const LARGEST_CERTIFICATE_BYTES = 1 << 20;

/** Sends nothing. `env` supplies what workload identity falls back on. */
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
    // Reported below.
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
