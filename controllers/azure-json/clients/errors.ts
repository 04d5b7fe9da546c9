import { Fault } from 'evenkeel';
import { type FaultReport, parseRetryAfter } from 'evenkeel/engine';
import { z } from 'zod';

import { quote } from '../../../util/text.js';
import type { SignIn } from '../rules/identity.js';
import { formatIdentityId, type IdentityId } from '../rules/resource-id.js';

// The SDK's errors carry the request, and so the bearer token or the password. Only a status and a code are kept.

/** Holds what we may keep of one exchange with Azure. It has no `status` if no answer came. */
export interface Reply {
  status?: number;
  /** This is Azure's error code, or the socket's. */
  code?: string;
  retryAfterMs?: number;
}

/** A role, an identity or a mounted file can appear at any time, and no watch sees that. */
const RETRY_SLOWLY = { lasting: true, retryAfterMs: 20_000 };

const codeSchema = z
  .string()
  .regex(/^[\w.]{1,64}$/)
  .optional()
  .catch(undefined);

const errorSchema = z.object({ code: codeSchema }).catch({ code: undefined });

const bodySchema = z.object({
  error: z.union([errorSchema.unwrap().transform(({ code }) => code), codeSchema]),
  error_codes: z.array(z.number()).optional().catch(undefined),
});

interface Response {
  status: number;
  headers: { get(name: string): string | undefined };
  bodyAsText?: string | null;
}

export function replyOf({ status, headers, bodyAsText }: Response): Reply {
  return { status, code: codeIn(bodyAsText ?? ''), retryAfterMs: parseRetryAfter(headers.get('retry-after')) };
}

export function noReply(error: unknown): Reply {
  return { code: error instanceof Error && error.name === 'AbortError' ? 'timed out' : errorSchema.parse(error).code };
}

export function unusableCredential(why: string): Fault {
  const fix = 'Correct the AzureClusterIdentity, or the certificate that it names.';
  return new Fault({ reason: 'CredentialUnusable', message: `cannot sign in to Azure: ${why}`, fix, ...RETRY_SLOWLY });
}

export function unreadableFile(what: string, path: string): Fault {
  return new Fault({
    reason: 'CredentialFileMissing',
    message: `cannot sign in to Azure: ${what}, ${quote(path)}, is not a file that Evenkeel can read`,
    fix: "Mount that file in Evenkeel's pod, as it is in CAPZ's.",
    ...RETRY_SLOWLY,
  });
}

export function signInFailed({ method, clientId }: SignIn, reply: Reply): Fault {
  const attempt = `cannot sign in to Azure${clientId && ` as client ${quote(clientId)}`}`;
  if (method === 'managed-identity') {
    return new Fault({
      reason: 'ManagedIdentityUnavailable',
      message: `${attempt}: the managed identity endpoint gave no token`,
      fix: "Check that this identity is assigned to the nodes that Evenkeel's workers run on.",
    });
  }
  if (isTransient(reply)) return new Fault(transient(attempt, reply));
  return new Fault({
    reason: 'AzureSignInRefused',
    message: `${attempt}: ${describe(reply)}`,
    fix: "Check the AzureClusterIdentity's tenantID and clientID, and that its credential has not expired.",
    ...RETRY_SLOWLY,
  });
}

export function lookupFailed(id: IdentityId, reply: Reply): Fault {
  const attempt = `cannot read identity ${formatIdentityId(id)}`;
  if (isTransient(reply)) return new Fault(transient(attempt, reply));
  return new Fault({ ...refusal(reply.status), message: `${attempt}: ${describe(reply)}`, ...RETRY_SLOWLY });
}

export function noClientId(id: IdentityId): Fault {
  return new Fault({
    reason: 'AzureNoClientID',
    message: `Azure gave no client ID for identity ${formatIdentityId(id)}`,
    fix: 'Check that the identity has finished provisioning.',
    ...RETRY_SLOWLY,
  });
}

function refusal(status: number | undefined): { reason: string; fix: string } {
  switch (status) {
    case 401:
      return {
        reason: 'AzureUnauthorized',
        fix: "Check that the AzureClusterIdentity's tenant is the one that holds the identity's subscription.",
      };
    case 403:
      return {
        reason: 'AzureForbidden',
        fix: "Give the AzureClusterIdentity's principal the Managed Identity Operator or Reader role on that identity.",
      };
    case 404:
      return {
        reason: 'AzureIdentityNotFound',
        fix: "Create the identity in Azure, or correct the pool's spec.userAssignedIdentities.",
      };
    default:
      return { reason: 'AzureRefused', fix: "Check the resource ID in the pool's spec.userAssignedIdentities." };
  }
}

/** A success status gets here when its body made no sense, as from a proxy's error page. */
function isTransient({ status }: Reply): boolean {
  return status === undefined || status < 300 || status >= 500 || status === 408 || status === 429;
}

function transient(attempt: string, reply: Reply): FaultReport {
  const report = { message: `${attempt}: ${describe(reply)}`, retryAfterMs: reply.retryAfterMs };
  if (reply.status === 429) {
    return { ...report, reason: 'AzureThrottled', fix: 'If this lasts, lower --azure-lookups-per-second.' };
  }
  const fix = "If this lasts, check Azure's status, and the network and certificates between the worker and Azure.";
  return { ...report, reason: reply.status === undefined ? 'AzureUnreachable' : 'AzureUnavailable', fix };
}

function describe({ status, code }: Reply): string {
  if (status === undefined) return code ?? 'no usable answer';
  return `HTTP ${status} ${code ?? (status < 300 ? 'with an unreadable body' : '')}`.trimEnd();
}

/** Returns Resource Manager's `error.code`, or an OAuth `error` with the AADSTS number that Microsoft documents. */
function codeIn(body: string): string | undefined {
  try {
    const { error, error_codes: [number] = [] } = bodySchema.parse(JSON.parse(body));
    return error && number !== undefined ? `${error} (AADSTS${number})` : error;
  } catch {
    return undefined;
  }
}
