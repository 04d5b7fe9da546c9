import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { ActionOnInvalid } from '@kubernetes/client-node/dist/config_types.js';

import { Fault } from '../../rules/engine/fault.js';
import { isObject } from '../../rules/json.js';
import { quote, someOf } from '../../rules/text.js';

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
}

/**
 * Finds the cluster as kubectl does: the given file, `KUBECONFIG`, `~/.kube/config`, then the pod's service
 * account. Unlike the library's own search, it never falls back on `localhost:8080`.
 */
export function loadKubeConfig({ kubeconfig, context }: KubeconfigOptions): KubeConfig {
  const config = new KubeConfig();
  const files = kubeconfig ? [kubeconfig] : defaultFiles();
  if (files.length > 0) merge(config, files.map(readFile));
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw invalid('no cluster to connect to: set KUBECONFIG or --kubeconfig, or run in a pod');

  if (context) config.setCurrentContext(context);
  const source = `kubeconfig ${files.join(delimiter)}`;
  const current = config.getCurrentContext();
  if (!current) throw invalid(`${source} sets no current context: choose one with --context`);
  if (!config.getContextObject(current)) {
    const known = someOf(config.contexts.map(({ name }) => name));
    throw invalid(`${source} has no context ${quote(current)}${known && ` (it has ${known})`}`);
  }
  const server = config.getCurrentCluster()?.server ?? '';
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw invalid(`${source}: context ${quote(current)} names no cluster with an http(s) server address`);
  }
  return config;
}

function defaultFiles(): string[] {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length === 0) return [join(homedir(), '.kube', 'config')].filter(existsSync);
  const present = listed.filter(existsSync);
  return present.length > 0 ? present : listed;
}

function readFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file, { onInvalidEntry: ActionOnInvalid.FILTER });
  } catch (error) {
    throw invalid(`cannot read kubeconfig ${file}: ${causeOf(error)}`);
  }
  return config;
}

/** The YAML parser's own message quotes the lines around the error, and those may hold a credential. */
function causeOf(error: unknown): string {
  if (!isObject(error)) return 'it is not a kubeconfig';
  if (error.code === 'ENOENT') return 'no such file';
  if (typeof error.code === 'string') return error.code;
  if (isObject(error.mark) && typeof error.mark.line === 'number') return `invalid YAML on line ${error.mark.line + 1}`;
  return 'it is not a kubeconfig';
}

/** The first file to define a name wins. The library's own merge refuses a name that two files share. */
function merge(config: KubeConfig, files: KubeConfig[]): void {
  config.loadFromOptions({
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    contexts: files.flatMap((file) => file.contexts),
    currentContext: files.map((file) => file.currentContext).find(Boolean) ?? '',
  });
}

function invalid(message: string): Fault {
  return new Fault({ reason: 'InvalidKubeconfig', message, lasting: true });
}
