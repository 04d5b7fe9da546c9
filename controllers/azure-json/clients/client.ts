import { ManagedServiceIdentityClient } from '@azure/arm-msi';
import type { AccessToken, TokenCredential, TokenCredentialOptions } from '@azure/identity';
import { LRUCache } from 'lru-cache';

import { digestOf } from '../../../util/digest.js';
import type { Endpoints } from '../rules/clouds.js';
import type { SignIn } from '../rules/identity.js';
import type { IdentityId } from '../rules/resource-id.js';
import { buildCredential } from './credential.js';
import { lookupFailed, noClientId, noReply, type Reply, replyOf, signInFailed } from './errors.js';

/** We stop using a token this long before it expires. */
const TOKEN_MARGIN_MS = 300_000;

export interface AzureClientOptions {
  /** The client trusts these PEM certificates instead of Node's own. */
  ca?: string;
  /** Signing in may take this many milliseconds, and so may the lookup. @default 8000 */
  timeoutMs?: number;
  /** @default process.env */
  env?: NodeJS.ProcessEnv;
}

export interface Lookup {
  id: IdentityId;
  signIn: SignIn;
  endpoints: Endpoints;
}

/** Reads identities from Azure. It never retries, which is Temporal's job, and it throws only Faults. */
export class AzureClient {
  readonly #timeoutMs: number;

  /** We reuse one object, because the SDK keeps a pool of connections for each one that it sees. */
  readonly #tlsOptions: { ca: string } | undefined;

  /** Callers that want the same token at once share one request. */
  readonly #tokens = new LRUCache<string, AccessToken, Lookup>({
    max: 1000,
    ttl: TOKEN_MARGIN_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context, options }) => {
      const token = await this.#signIn(context);
      options.ttl = Math.max(1, Math.floor(token.expiresOnTimestamp - Date.now() - TOKEN_MARGIN_MS));
      return token;
    },
  });

  constructor(private readonly options: AzureClientOptions = {}) {
    this.#timeoutMs = options.timeoutMs ?? 8000;
    this.#tlsOptions = options.ca === undefined ? undefined : { ca: options.ca };
  }

  async clientIdOf(lookup: Lookup): Promise<string> {
    const { id, signIn, endpoints } = lookup;
    const tokenKey = digestOf(signIn, endpoints);
    const token = await this.#tokens.forceFetch(tokenKey, { context: lookup });

    const exchange = this.#recordingOptions();
    const { userAssignedIdentities } = new ManagedServiceIdentityClient(
      { getToken: () => Promise.resolve(token) },
      id.subscription,
      { ...exchange.options, endpoint: endpoints.resourceManager },
    );
    const { clientId } = await userAssignedIdentities
      .get(id.resourceGroup, id.name, { abortSignal: AbortSignal.timeout(this.#timeoutMs) })
      .catch(() => {
        if (exchange.reply.status === 401) this.#tokens.delete(tokenKey);
        throw lookupFailed(id, exchange.reply);
      });
    if (typeof clientId !== 'string' || !clientId) throw noClientId(id);
    return clientId;
  }

  /**
   * Builds a new credential each time. A kept one would go on failing for a minute after any 5xx, without asking
   * again, and would never read a renewed certificate file.
   */
  async #signIn({ signIn, endpoints }: Lookup): Promise<AccessToken> {
    const exchange = this.#recordingOptions();
    const { authorityHost, isPrivateAuthority } = endpoints;
    const credential = await buildCredential(
      signIn,
      { ...exchange.options, authorityHost, disableInstanceDiscovery: isPrivateAuthority },
      this.options.env ?? process.env,
    );
    const token = await this.#tokenWithDeadline(credential, endpoints.scope).catch(() => null);
    if (!token) throw signInFailed(signIn, exchange.reply);
    return token;
  }

  /** We keep the deadline ourselves, because no abort signal reaches a token request and managed identity ignores our policy. */
  #tokenWithDeadline(credential: TokenCredential, scope: string): Promise<AccessToken | null> {
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(resolve, this.#timeoutMs, null);
      void credential
        .getToken(scope)
        .then(resolve, reject)
        .finally(() => clearTimeout(deadline));
    });
  }

  /** Returns SDK options that record the latest reply, because a sign-in error has neither the status nor `Retry-After`. */
  #recordingOptions(): { options: TokenCredentialOptions; reply: Reply } {
    const exchange: { options: TokenCredentialOptions; reply: Reply } = {
      reply: {},
      options: {
        retryOptions: { maxRetries: 0 },
        tlsOptions: this.#tlsOptions,
        additionalPolicies: [
          {
            position: 'perRetry',
            policy: {
              name: 'observe',
              sendRequest: async (request, next) => {
                request.timeout = this.#timeoutMs;
                exchange.reply = { code: 'timed out' };
                try {
                  const response = await next(request);
                  exchange.reply = replyOf(response);
                  return response;
                } catch (error) {
                  exchange.reply = noReply(error);
                  throw error;
                }
              },
            },
          },
        ],
      },
    };
    return exchange;
  }
}
