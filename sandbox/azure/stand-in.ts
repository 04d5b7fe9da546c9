import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

import { type Authority, createAuthority, LOOPBACK } from '../certificates.js';
import { HOST } from '../ports.js';
import { Directory, TOKEN_LIFETIME_SECONDS } from './directory.js';
import { type AzureFault, Faults, type RequestKind, type StandInRequest } from './faults.js';

interface Answer {
  status: number;
  body: object | string;
  headers?: http.OutgoingHttpHeaders;
}

interface Route {
  kind: RequestKind;
  clientId?: string;
  answer: () => Answer;
}

const DISCOVERY = /^GET \/([^/]+)\/v2\.0\/\.well-known\/openid-configuration$/;
const TOKEN = /^POST \/([^/]+)\/oauth2\/v2\.0\/token$/;
const IDENTITY =
  /^GET \/subscriptions\/([^/]+)\/resourceGroups\/[^/]+\/providers\/Microsoft\.ManagedIdentity\/userAssignedIdentities\/[^/]+$/;
const MANAGED_IDENTITY_PATH = '/managed-identity/token';

/**
 * A stand-in for Azure on loopback, over TLS: the sign-in authority, the managed identity endpoint, and the one
 * Resource Manager call that Evenkeel makes. It checks every credential and token that it is sent.
 */
export class AzureStandIn {
  readonly directory = new Directory();
  readonly faults = new Faults();
  readonly requests: StandInRequest[] = [];
  /** Both the authority and Resource Manager. */
  url = '';
  readonly #identityHeader = randomBytes(12).toString('hex');
  readonly #identities = new Map<string, string | undefined>();

  /** @param ca The PEM certificate to trust. */
  private constructor(
    readonly ca: string,
    private readonly server: https.Server,
  ) {
    server.on('request', (request, response) => {
      this.#serve(request, response).catch(() => response.destroy());
    });
  }

  static async start(authority: Authority = createAuthority()): Promise<AzureStandIn> {
    const server = https.createServer(authority.issue(LOOPBACK));
    const standIn = new AzureStandIn(authority.cert, server);
    await once(server.listen(0, HOST), 'listening');
    const address = server.address();
    standIn.url = `https://${HOST}:${typeof address === 'object' && address ? address.port : 0}`;
    return standIn;
  }

  /** The variables that point Evenkeel at this stand-in, for a managed identity too. `caFile` must hold {@link ca}. */
  env(caFile: string): Record<string, string> {
    return {
      EVENKEEL_AZURE_AUTHORITY_HOST: this.url,
      EVENKEEL_AZURE_RESOURCE_MANAGER_ENDPOINT: this.url,
      AZURE_AUTHORITY_HOST: this.url,
      IDENTITY_ENDPOINT: this.url + MANAGED_IDENTITY_PATH,
      IDENTITY_HEADER: this.#identityHeader,
      NODE_EXTRA_CA_CERTS: caFile,
    };
  }

  /** Creates a user-assigned identity, or makes it anew. `resourceId` may be written as a pool's `providerID`. */
  setIdentity(resourceId: string, clientId: string | undefined): void {
    this.#identities.set(identityKey(resourceId), clientId);
  }

  /** The requests of one kind, optionally only those of one principal. */
  received(kind: RequestKind, clientId?: string): StandInRequest[] {
    return this.requests.filter((each) => each.kind === kind && (clientId === undefined || each.clientId === clientId));
  }

  async close(): Promise<void> {
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await closed;
  }

  async #serve(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const url = new URL(request.url ?? '/', this.url);
    const body = await text(request);
    const route = this.#route(request, url, new URLSearchParams(body));
    if (!route) {
      send(response, resourceManagerError(404, 'NotFound'));
      return;
    }

    const record: StandInRequest = { kind: route.kind, clientId: route.clientId, path: url.pathname, time: Date.now() };
    this.requests.push(record);
    const fault = this.faults.take(record);
    if (fault?.type === 'hang') return;
    if (fault?.type === 'reset') return void response.destroy();

    const answer = fault ? faultAnswer(fault, `${request.headers.authorization ?? ''} ${body}`) : route.answer();
    record.status = answer.status;
    send(response, answer);
  }

  #route({ method = '', headers }: http.IncomingMessage, url: URL, form: URLSearchParams): Route | undefined {
    const line = `${method} ${url.pathname}`;

    const [, discovered] = DISCOVERY.exec(line) ?? [];
    if (discovered) return { kind: 'discovery', answer: () => discovery(`${this.url}/${discovered}`) };

    const [, tenantId] = TOKEN.exec(line) ?? [];
    if (tenantId) {
      const answer = () => tokenAnswer(this.directory.signIn(tenantId, form, this.url + url.pathname));
      return { kind: 'token', clientId: form.get('client_id') ?? undefined, answer };
    }

    if (line.replace(/\/$/, '') === `GET ${MANAGED_IDENTITY_PATH}`) {
      const isLocal = headers['x-identity-header'] === this.#identityHeader;
      const answer = () => tokenAnswer(isLocal ? this.directory.signInManaged(url.searchParams) : undefined);
      return { kind: 'token', clientId: url.searchParams.get('client_id') ?? undefined, answer };
    }

    const [, subscription] = IDENTITY.exec(line) ?? [];
    if (!subscription) return undefined;
    const bearer = this.directory.bearerOf(headers.authorization?.replace(/^Bearer /, '') ?? '', this.url);
    const answer = () => {
      if (!url.searchParams.has('api-version')) return resourceManagerError(400, 'MissingApiVersionParameter');
      if (!bearer) return resourceManagerError(401, 'InvalidAuthenticationToken');
      if (bearer.subscriptions?.includes(subscription) === false) {
        return resourceManagerError(403, 'AuthorizationFailed');
      }
      return this.#identity(decodeURIComponent(url.pathname));
    };
    return { kind: 'lookup', clientId: bearer?.clientId, answer };
  }

  #identity(id: string): Answer {
    if (!this.#identities.has(identityKey(id))) return resourceManagerError(404, 'ResourceNotFound');
    return { status: 200, body: { id, properties: { clientId: this.#identities.get(identityKey(id)) } } };
  }
}

function identityKey(resourceId: string): string {
  return resourceId.replace(/^azure:\/\//, '').toLowerCase();
}

function discovery(tenantUrl: string): Answer {
  const body = {
    issuer: `${tenantUrl}/v2.0`,
    token_endpoint: `${tenantUrl}/oauth2/v2.0/token`,
    authorization_endpoint: `${tenantUrl}/oauth2/v2.0/authorize`,
    jwks_uri: `${tenantUrl}/discovery/v2.0/keys`,
  };
  return { status: 200, body };
}

function tokenAnswer(token: string | undefined): Answer {
  if (!token) {
    const body = { error: 'invalid_client', error_description: 'The credential is wrong.', error_codes: [7000215] };
    return { status: 401, body };
  }
  // The authority answers with a token's lifetime, and the managed identity endpoint with its time of expiry.
  const lifetime = {
    expires_in: TOKEN_LIFETIME_SECONDS,
    expires_on: Math.floor(Date.now() / 1000) + TOKEN_LIFETIME_SECONDS,
  };
  return { status: 200, body: { token_type: 'Bearer', access_token: token, ...lifetime } };
}

function resourceManagerError(status: number, code: string, message = code): Answer {
  return { status, body: { error: { code, message } } };
}

/** The body quotes the request's credentials, so that a client which passes an error's text on is caught leaking. */
function faultAnswer(fault: Extract<AzureFault, { status: number }>, credentials: string): Answer {
  if (fault.type === 'garbage') return { status: fault.status, body: `<html>${credentials}</html>` };
  const { status, on = 'lookup', code = 'InjectedFault', retryAfterSeconds } = fault;
  return {
    ...(on === 'lookup'
      ? resourceManagerError(status, code, credentials)
      : { status, body: { error: code, error_description: credentials } }),
    headers: retryAfterSeconds === undefined ? {} : { 'retry-after': String(retryAfterSeconds) },
  };
}

function send(response: http.ServerResponse, { status, body, headers }: Answer): void {
  const isPage = typeof body === 'string';
  response.writeHead(status, { 'content-type': isPage ? 'text/html' : 'application/json', ...headers });
  response.end(isPage ? body : JSON.stringify(body));
}
