import { readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

import { dump } from 'js-yaml';
import { z } from 'zod';

import { listOr, objectOr } from '../../../util/json.js';
import { Fault } from '../../rules/fault.js';
import { jsonObjectSchema } from '../../rules/kubernetes/object.js';
import { exchange, type HttpRequest } from '../http.js';
import { proxyFor } from '../proxy.js';
import { agentFor } from './agent.js';
import { noCredentials } from './errors.js';
import { type KubeConfig, readKubeconfig, readYaml } from './kubeconfig.js';

const EXPIRY_MARGIN_MS = 10_000;
const SIGN_IN = 'Sign in again, and check that kubectl works with the same kubeconfig.';

const settingsSchema = z.record(z.string(), z.string());
const entrySchema = z.object({ user: z.object({ 'auth-provider': z.object({ config: settingsSchema }) }) });
const discoverySchema = z.object({ token_endpoint: z.url() });
const tokensSchema = z.object({ id_token: z.string(), refresh_token: z.string().optional() });

type Settings = Partial<z.infer<typeof settingsSchema>>;

/**
 * The ID token of the `oidc` auth-provider, renewed if it has expired. An issuer may accept a refresh token only
 * once, so the tokens are read from the kubeconfig each time and stored there again, where kubectl shares them.
 */
export async function oidcToken({ server, user: { name, file } }: KubeConfig): Promise<string> {
  const { users = [] } = readKubeconfig(file);
  const settingsOf = (entry: unknown): Settings =>
    entrySchema.safeParse(entry).data?.user['auth-provider'].config ?? {};
  const settings = settingsOf(users.find((user) => user.name === name));
  const { 'id-token': current = '', 'refresh-token': refreshToken } = settings;
  if (expiryOf(current) > Date.now() + EXPIRY_MARGIN_MS) return current;
  if (!refreshToken) throw noCredentials(server, 'the OIDC ID token has expired, with no refresh token', SIGN_IN);

  try {
    const tokens = await renew(settings, refreshToken, file);
    store(file, name, { 'id-token': tokens.id_token, 'refresh-token': tokens.refresh_token ?? refreshToken });
    return tokens.id_token;
  } catch (error) {
    const cause = error instanceof Fault ? `: ${error.message}` : '';
    throw noCredentials(server, `cannot renew the OIDC ID token and store it in ${file}${cause}`, SIGN_IN);
  }
}

function expiryOf(token: string): number {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return z.object({ exp: z.number() }).parse(claims).exp * 1000;
  } catch {
    return 0;
  }
}

async function renew(settings: Settings, refreshToken: string, file: string): Promise<z.infer<typeof tokensSchema>> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id = '', 'client-secret': secret } = settings;
  const { 'idp-certificate-authority': caFile, 'idp-certificate-authority-data': caData } = settings;
  const ca = caData ? Buffer.from(caData, 'base64') : caFile && readFileSync(resolve(dirname(file), caFile));
  const ask = async (address: string, request: Partial<HttpRequest> = {}): Promise<unknown> => {
    const url = new URL(address);
    const route = agentFor(url, proxyFor(url), { keepAlive: false });
    const { status, text } = await exchange(url, { ...route, ca, timeoutMs: 10_000, ...request });
    if (status !== 200) throw new Fault({ reason: 'InvalidKubeconfig', message: `the issuer answered ${status}` });
    return JSON.parse(text);
  };

  const discovery = await ask(`${issuer.replace(/\/+$/, '')}/.well-known/openid-configuration`);
  const answer = await ask(discoverySchema.parse(discovery).token_endpoint, {
    method: 'POST',
    auth: secret && `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`,
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams({
      grant_type: 'refresh_token',
      refresh_token: refreshToken,
      ...(!secret && { client_id: id }),
    }).toString(),
  });
  return tokensSchema.parse(answer);
}

/**
 * The file is replaced in one step, so that a crash or a full disk cannot leave half a kubeconfig. Its comments are
 * lost, as they are when kubectl stores a token.
 */
function store(file: string, user: string, tokens: Record<string, string>): void {
  const document = jsonObjectSchema.parse(readYaml(file));
  const entry = listOr(document.users)
    .map(objectOr)
    .find(({ name }) => name === user);
  if (!entry) return;
  Object.assign(objectOr(objectOr(objectOr(entry.user)['auth-provider']).config), tokens);
  const target = realpathSync(file);
  const draft = `${target}.${process.pid}`;
  writeFileSync(draft, dump(document, { lineWidth: -1 }), { mode: 0o600 });
  renameSync(draft, target);
}
