import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';

import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';

import { quote } from '../../../util/text.js';
import { Fault } from '../../rules/fault.js';
import { proxyFor } from '../proxy.js';

type ConnectionOptions = ReturnType<typeof toClientOptions>['connectionOptions'];

export interface TemporalConfig {
  address: string;
  namespace: string;
  connectionOptions: Pick<ConnectionOptions, 'tls' | 'apiKey' | 'metadata'>;
  /** The HTTP proxy to tunnel through. */
  proxy?: URL;
}

/** Reads Temporal's standard variables and profile file, and refuses what the SDK would misread in silence. */
export function loadTemporalConfig(env: NodeJS.ProcessEnv = process.env): TemporalConfig {
  try {
    const profile = loadClientConfigProfile({ overrideEnvVars: normalized(withApiKeyFromFile(env)) });
    if (Boolean(profile.tls?.clientCert) !== Boolean(profile.tls?.clientKey)) {
      throw new Error('mutual TLS needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH');
    }
    const { connectionOptions, namespace } = toClientOptions(profile);
    const { tls, apiKey, metadata } = connectionOptions;
    const address = connectionOptions.address || '127.0.0.1:7233';
    checkCertificates(tls);
    return {
      address,
      namespace: namespace || 'default',
      // A Secret that was made from a file usually ends in a newline, which no header may hold.
      connectionOptions: { tls, apiKey: apiKey?.trim(), metadata },
      proxy: proxyTo(address, env),
    };
  } catch (error) {
    // A parser's further lines quote the file, which may hold an API key.
    const cause = error instanceof Error ? error.message.split('\n')[0] : 'unreadable';
    throw new Fault({ reason: 'InvalidSetting', message: `cannot load the TEMPORAL_* settings: ${cause ?? ''}` });
  }
}

/** A variable cannot change while the process runs, and a mounted file can. */
function withApiKeyFromFile(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const { TEMPORAL_API_KEY_PATH: path } = env;
  if (!path) return env;
  if (env.TEMPORAL_API_KEY) throw new Error('set TEMPORAL_API_KEY or TEMPORAL_API_KEY_PATH, not both');
  const key = readFileSync(path, 'utf8').trim();
  if (!key) throw new Error(`the API key in ${path} is empty`);
  return { ...env, TEMPORAL_API_KEY: key };
}

/** By gRPC's convention `HTTPS_PROXY` applies with or without TLS. */
function proxyTo(address: string, env: NodeJS.ProcessEnv): URL | undefined {
  const server = `https://${/:\d+$/.test(address) ? address : `${address}:7233`}`;
  const proxy = URL.canParse(server) ? proxyFor(new URL(server), env) : undefined;
  if (!proxy || proxy.protocol === 'http:') return proxy;
  throw new Error(`Temporal's SDK needs an http:// proxy in HTTPS_PROXY, or ${address} in NO_PROXY`);
}

/** To the SDK an empty API key turns TLS on, and `TEMPORAL_TLS=True` turns it off. */
function normalized(env: NodeJS.ProcessEnv): Record<string, string> {
  const given = Object.fromEntries(Object.entries(env).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  const { TEMPORAL_TLS: tls, TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: unverified = '' } = given;
  if (/^(true|1)$/i.test(unverified)) {
    throw new Error('TEMPORAL_TLS_DISABLE_HOST_VERIFICATION is not supported: set TEMPORAL_TLS_SERVER_NAME instead');
  }
  if (tls === undefined) return given;
  if (!/^(true|false|1|0)$/i.test(tls)) throw new Error(`TEMPORAL_TLS is ${quote(tls)}, not true or false`);
  return { ...given, TEMPORAL_TLS: tls.toLowerCase() };
}

function checkCertificates(tls: ConnectionOptions['tls']): void {
  if (!tls || tls === true) return;
  const { serverRootCACertificate: authority, clientCertPair: pair } = tls;
  try {
    if (authority) new X509Certificate(Buffer.from(authority).toString());
  } catch {
    throw new Error("the server's CA certificate is not in PEM form");
  }
  try {
    if (pair) createSecureContext({ cert: Buffer.from(pair.crt), key: Buffer.from(pair.key) });
  } catch {
    throw new Error('the client certificate and key are not a matching pair in PEM form, with no password');
  }
}
