import { constants, createHash, randomBytes, verify, X509Certificate } from 'node:crypto';

import { z } from 'zod';

/** An application or a managed identity, with each way in which it may sign in. */
export interface StandInPrincipal {
  tenantId: string;
  clientId: string;
  password?: string;
  /** PEM. A client assertion must be signed with its key. */
  certificate?: string;
  federatedToken?: string;
  /** The managed identity endpoint gives tokens for it. */
  managed?: boolean;
  /** The subscriptions that it has a role in. @default all */
  subscriptions?: readonly string[];
}

export const TOKEN_LIFETIME_SECONDS = 3600;

const headerSchema = z.object({ alg: z.literal('PS256'), 'x5t#S256': z.string() });
const claimsSchema = z.object({ aud: z.string(), iss: z.string(), sub: z.string(), exp: z.number() });

/** The stand-in's part of Microsoft Entra ID: who may sign in, and which tokens are good. */
export class Directory {
  /** Every token ever issued, for tests that search for leaks. */
  readonly issuedTokens: string[] = [];
  readonly #principals = new Map<string, StandInPrincipal>();
  readonly #grants = new Map<string, { clientId: string; resource: string }>();

  /** Adds a principal, or replaces the one with its client ID. */
  register(principal: StandInPrincipal): void {
    this.#principals.set(principal.clientId, principal);
  }

  revokeTokens(): void {
    this.#grants.clear();
  }

  /** A token, if the form proves that it comes from its client. `url` is the token endpoint's own. */
  signIn(tenantId: string, form: URLSearchParams, url: string): string | undefined {
    const principal = this.#principals.get(form.get('client_id') ?? '');
    if (principal?.tenantId !== tenantId || form.get('grant_type') !== 'client_credentials') return undefined;
    const assertion = form.get('client_assertion');
    const isProven =
      assertion === null
        ? form.get('client_secret') === principal.password
        : assertion === principal.federatedToken || isSignedBy(principal, assertion, url);
    return isProven ? this.#issue(principal, form.get('scope')?.replace(/\/\.default$/, '') ?? '') : undefined;
  }

  signInManaged(query: URLSearchParams): string | undefined {
    const principal = this.#principals.get(query.get('client_id') ?? '');
    return principal?.managed ? this.#issue(principal, query.get('resource') ?? '') : undefined;
  }

  /** Whose token this is, if it was issued for `resource` and has not been revoked. */
  bearerOf(token: string, resource: string): StandInPrincipal | undefined {
    const grant = this.#grants.get(token);
    return grant?.resource === resource ? this.#principals.get(grant.clientId) : undefined;
  }

  #issue({ clientId }: StandInPrincipal, resource: string): string {
    const token = `stand-in-token-${randomBytes(12).toString('hex')}`;
    this.#grants.set(token, { clientId, resource });
    this.issuedTokens.push(token);
    return token;
  }
}

function isSignedBy({ certificate, clientId }: StandInPrincipal, assertion: string, audience: string): boolean {
  if (certificate === undefined) return false;
  const [header = '', claims = '', signature = ''] = assertion.split('.');
  const decode = (part: string): unknown => JSON.parse(Buffer.from(part, 'base64url').toString());
  try {
    const { publicKey: key, raw } = new X509Certificate(certificate);
    const thumbprint = Buffer.from(headerSchema.parse(decode(header))['x5t#S256'], 'base64url');
    const { aud, iss, sub, exp } = claimsSchema.parse(decode(claims));
    const signed = Buffer.from(`${header}.${claims}`);
    return (
      thumbprint.equals(createHash('sha256').update(raw).digest()) &&
      aud === audience &&
      iss === clientId &&
      sub === clientId &&
      exp * 1000 > Date.now() &&
      verify('sha256', signed, { key, padding: constants.RSA_PKCS1_PSS_PADDING }, Buffer.from(signature, 'base64url'))
    );
  } catch {
    return false;
  }
}
