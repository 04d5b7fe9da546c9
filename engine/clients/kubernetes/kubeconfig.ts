import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

import type { z } from 'zod';

import { isObject } from '../../../util/json.js';
import { quote, someOf } from '../../../util/text.js';
import { Fault } from '../../rules/fault.js';
import { parseYaml } from '../../rules/yaml.js';
import { type Cluster, clusterSchema, contextSchema, fileSchema, type User, userSchema } from './kubeconfig-schema.js';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
}

/** An entry, with the file that defined it. Its relative paths start from that file's folder. */
export type Entry<T> = T & { name: string; file: string };

/** The chosen context. */
export interface KubeConfig {
  /** With a scheme, and without a final slash. */
  server: string;
  namespace: string;
  cluster: Entry<Cluster>;
  user: Entry<User>;
}

type File = z.infer<typeof fileSchema> & { file: string };

/**
 * Finds the cluster as kubectl does: the given file, `KUBECONFIG`, `~/.kube/config`, then the pod's service
 * account. Unlike kubectl, it never falls back on `localhost:8080`.
 */
export function loadKubeConfig({ kubeconfig, context }: KubeconfigOptions, env = process.env): KubeConfig {
  const paths = kubeconfig ? [kubeconfig] : defaultFiles(env);
  if (paths.length === 0 && context) throw invalid(`there is no kubeconfig with the context ${quote(context)}`);
  if (paths.length === 0) return inCluster(env);

  const files = paths.map(readKubeconfig);
  const source = `kubeconfig ${paths.join(delimiter)}`;
  const current = context || files.map((file) => file['current-context']).find(Boolean);
  if (!current) throw invalid(`${source} sets no current context: choose one with --context`);
  const chosen = findEntry(files, 'context', current, contextSchema);
  if (!chosen) {
    const known = someOf(files.flatMap(({ contexts = [] }) => contexts.map(({ name }) => name)));
    throw invalid(`${source} has no context ${quote(current)}${known && ` (it has ${known})`}`);
  }

  const cluster = findEntry(files, 'cluster', chosen.cluster, clusterSchema);
  const user = findEntry(files, 'user', chosen.user, userSchema) ?? { name: '', file: chosen.file };
  const server = cluster && serverOf(cluster, user);
  if (!server) throw invalid(`${source}: context ${quote(current)} names no cluster with an http(s) server address`);
  return { server, namespace: chosen.namespace ?? 'default', cluster, user };
}

function defaultFiles(env: NodeJS.ProcessEnv): string[] {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length === 0) return [join(homedir(), '.kube', 'config')].filter(existsSync);
  const present = listed.filter(existsSync);
  return present.length > 0 ? present : listed;
}

function inCluster({
  KUBERNETES_SERVICE_HOST: host,
  KUBERNETES_SERVICE_PORT: port = '443',
}: NodeJS.ProcessEnv): KubeConfig {
  if (!host) throw invalid('no cluster to connect to: set KUBECONFIG or --kubeconfig, or run in a pod');
  const file = join(SERVICE_ACCOUNT, 'namespace');
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: existsSync(file) ? readFileSync(file, 'utf8').trim() : 'default',
    cluster: { name: 'in-cluster', file, 'certificate-authority': 'ca.crt' },
    user: { name: 'in-cluster', file, tokenFile: 'token' },
  };
}

/** An address without a scheme uses TLS if anything else in the context is about TLS. */
function serverOf(cluster: Cluster, user: User): string | undefined {
  const { server = '' } = cluster;
  const usesTls = [
    cluster['certificate-authority'] ?? cluster['certificate-authority-data'],
    user['client-certificate'] ?? user['client-certificate-data'],
    cluster['insecure-skip-tls-verify'],
  ].some(Boolean);
  const address = server.includes('://') ? server : `${usesTls ? 'https' : 'http'}://${server}`;
  return /^https?:\/\//.test(address) && URL.canParse(address) ? address.replace(/\/+$/, '') : undefined;
}

/** The first file to define a name wins. */
function findEntry<T extends object>(
  files: File[],
  kind: 'cluster' | 'context' | 'user',
  name: string | undefined,
  schema: z.ZodType<T>,
): Entry<T> | undefined {
  for (const { file, ...lists } of files) {
    const entry = lists[`${kind}s`]?.find((each) => each.name === name);
    if (!entry) continue;
    const { data, error } = schema.safeParse(entry[kind] ?? {});
    if (!error) return { ...data, name: entry.name, file };
    const fields = someOf(error.issues.map(({ path }) => [kind, ...path].join('.')));
    throw invalid(`kubeconfig ${file}: the ${kind} ${quote(entry.name)} has a missing or mistyped ${fields}`);
  }
  return undefined;
}

export function readKubeconfig(file: string): File {
  const { data } = fileSchema.safeParse(readYaml(file) ?? {});
  if (!data) throw invalid(`cannot read kubeconfig ${file}: it is not a kubeconfig`);
  return { ...data, file };
}

export function readYaml(file: string): unknown {
  const document = parseYaml(readText(file));
  if (!document.ok) throw invalid(`cannot read kubeconfig ${file}: ${document.error}`);
  return document.value;
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    // This is how Windows PowerShell saves the output of a command.
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
  } catch (error) {
    const code = isObject(error) && typeof error.code === 'string' ? error.code : 'unreadable';
    throw invalid(`cannot read kubeconfig ${file}: ${code === 'ENOENT' ? 'no such file' : code}`);
  }
}

function invalid(message: string): Fault {
  return new Fault({ reason: 'InvalidKubeconfig', message, lasting: true });
}
