import { existsSync, readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import { dirname, resolve } from 'node:path';

import { quote } from '../../../util/text.js';
import { noCredentials } from './errors.js';
import { ExecPlugin } from './exec-plugin.js';
import type { User } from './kubeconfig-schema.js';
import type { KubeConfig } from './kubeconfig.js';
import { oidcToken } from './oidc.js';

/** Files are read again after this long, which is how a rotated token, certificate or authority is picked up. */
const REUSED_MS = 1000;

export interface Credentials {
  authorization?: string;
  /** PEM text. */
  tls: { ca?: string; cert?: string; key?: string };
}

interface CachedCredentials {
  credentials: Promise<Credentials>;
  staleAt: number;
  /** Set once the reading has succeeded. */
  value?: Credentials;
}

/** The credentials of a kubeconfig's context, chosen as kubectl chooses them. */
export class CredentialSource {
  readonly #plugin: ExecPlugin | undefined;
  #latest: CachedCredentials | undefined;

  constructor(private readonly config: KubeConfig) {
    const { exec } = config.user;
    this.#plugin = exec && new ExecPlugin(exec, config);
  }

  /** Callers share one reading, so a plugin or a token refresh never runs twice at once. */
  get(): Promise<Credentials> {
    if (this.#latest && performance.now() < this.#latest.staleAt) return this.#latest.credentials;
    const latest: CachedCredentials = { credentials: this.#read(), staleAt: Infinity };
    void latest.credentials
      .then(
        (value) => (latest.value = value),
        () => undefined,
      )
      .then(() => (latest.staleAt = performance.now() + REUSED_MS));
    this.#latest = latest;
    return latest.credentials;
  }

  /** Call this after a 401. It has no effect if those credentials have already been replaced. */
  refuse(refused: Credentials): void {
    const current = this.#latest?.value;
    if (!current || !areSame(current, refused)) return;
    this.#latest = undefined;
    this.#plugin?.forget();
  }

  close(): void {
    this.#plugin?.stop();
  }

  async #read(): Promise<Credentials> {
    const { server, cluster, user } = this.config;
    // Credentials are never sent over plain HTTP, where anyone could read them. `kubectl proxy` adds its own.
    if (server.startsWith('http:')) return { tls: {} };

    const ca = this.#pem(cluster['certificate-authority-data'], cluster['certificate-authority'], cluster.file);
    const cert = this.#pem(user['client-certificate-data'], user['client-certificate'], user.file);
    const key = this.#pem(user['client-key-data'], user['client-key'], user.file);
    const authorization = await this.#authorization();
    if (!this.#plugin || authorization || cert) return { authorization, tls: { ca, cert, key } };

    const { token, clientCertificateData, clientKeyData } = await this.#plugin.credential(ca);
    return { authorization: bearer(token), tls: { ca, cert: clientCertificateData, key: clientKeyData } };
  }

  async #authorization(): Promise<string | undefined> {
    const { server, user } = this.config;
    const { token, tokenFile, username, password = '', 'auth-provider': provider } = user;
    if (tokenFile && (!token || existsAt(tokenFile, user.file))) return bearer(this.#text(tokenFile, user.file));
    if (token) return bearer(token);
    if (username) return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
    if (!provider) return undefined;
    if (provider.name === 'oidc') return bearer(await oidcToken(this.config));
    const cause = `the auth-provider ${quote(provider.name)} is no longer part of Kubernetes`;
    throw noCredentials(server, cause, "Use your cloud's exec plugin, such as kubelogin or gke-gcloud-auth-plugin.");
  }

  #pem(base64: string | undefined, path: string | undefined, kubeconfig: string): string | undefined {
    return base64 ? Buffer.from(base64, 'base64').toString() : path && this.#text(path, kubeconfig);
  }

  #text(path: string, kubeconfig: string): string {
    const file = resolve(dirname(kubeconfig), path);
    try {
      return readFileSync(file, 'utf8');
    } catch {
      throw noCredentials(this.config.server, `cannot read ${file}`);
    }
  }
}

export function areSame(left: Credentials, right: Credentials): boolean {
  return left.authorization === right.authorization && left.tls.cert === right.tls.cert;
}

export function impersonationHeaders(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(([key, values]): [string, string[]] => [
    `impersonate-extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`,
    values,
  ]);
  const headers: [string, string[]][] = [
    ['impersonate-user', user.as ? [user.as] : []],
    ['impersonate-uid', user['as-uid'] ? [user['as-uid']] : []],
    ['impersonate-group', user['as-groups'] ?? []],
    ...extras,
  ];
  // Node sends a header's characters as Latin-1, and the server reads its bytes as UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(headers.flatMap(([name, all]) => (all.length > 0 ? [[name, all.map(asBytes)]] : [])));
}

function existsAt(path: string, kubeconfig: string): boolean {
  return existsSync(resolve(dirname(kubeconfig), path));
}

function bearer(token: string | undefined): string | undefined {
  return token && `Bearer ${token.trim()}`;
}
