import { parseDuration } from '../../util/duration.js';
import { accepted, type Parsed, refused } from '../../util/parsed.js';
import { quote } from '../../util/text.js';
import { parseNamespace } from '../rules/kubernetes/names.js';
import { parseWatchedNamespaces, type WatchedNamespaces } from '../rules/kubernetes/watched-namespaces.js';
import { parsePortion, type Portion } from '../rules/portion.js';
import { type Flag, listOf, oneOf, optional } from './settings.js';

// The engine's own flags. A controller's are beside its definition.

export const KUBECONFIG: Flag<string | undefined> = {
  name: 'kubeconfig',
  placeholder: 'file',
  description: "kubeconfig to use, instead of KUBECONFIG, ~/.kube/config or the pod's service account",
  default: '',
  parse: optional(accepted),
};

export const CONTEXT: Flag<string | undefined> = {
  name: 'context',
  placeholder: 'name',
  description: 'kubeconfig context to use',
  default: '',
  parse: optional(accepted),
};

export const TASK_QUEUE: Flag<string> = {
  name: 'task-queue',
  placeholder: 'name',
  description: 'Temporal task queue',
  default: ({ name }) => name,
  parse: (text) => (text.trim() ? accepted(text) : refused('a task queue needs a name')),
};

export const CONTROLLERS: Flag<string[] | undefined> = {
  name: 'controllers',
  placeholder: 'a,b',
  description: 'controllers to use; by default, each one whose CRDs are installed',
  default: '',
  repeatable: true,
  parse: listOf('controller'),
};

export const WATCH_NAMESPACES: Flag<WatchedNamespaces> = {
  name: 'watch-namespaces',
  placeholder: 'a,b',
  description: 'the only namespaces to read and write; by default, all',
  default: '',
  repeatable: true,
  parse: parseWatchedNamespaces,
};

export const LEASE_NAMESPACE: Flag<string | undefined> = {
  name: 'lease-namespace',
  placeholder: 'name',
  description: 'namespace for all Leases; by default, each lies beside the object that it locks',
  default: '',
  parse: optional(parseNamespace),
};

export const MAX_DELETIONS: Flag<Portion | undefined> = {
  name: 'max-deletions',
  placeholder: 'count|percent',
  description: "replaces the deletion guard's default, for objects without the annotation evenkeel.dev/max-deletions",
  default: '',
  parse: optional(parsePortion),
};

export const ROLE: Flag<'all' | 'watcher' | 'worker'> = {
  name: 'role',
  placeholder: 'all|watcher|worker',
  description: 'whether to watch the cluster, run the workflows, or both',
  default: 'all',
  parse: oneOf('all', 'watcher', 'worker'),
};

export const RESYNC_PERIOD: Flag<number> = {
  name: 'resync-period',
  placeholder: 'duration',
  description: 'time between sweeps',
  default: '10m',
  parse: (text) => {
    const period = parseDuration(text);
    return period.ok && period.value < 1000 ? refused(`${quote(text)} is shorter than 1s`) : period;
  },
};

export const HEALTH_ADDRESS: Flag<BindAddress | undefined> = {
  name: 'health-probe-bind-address',
  placeholder: 'host:port',
  description: 'where to serve /healthz and /readyz; 0 for off',
  default: '127.0.0.1:8081',
  parse: parseBindAddress,
};

export const METRICS_ADDRESS: Flag<BindAddress | undefined> = {
  name: 'metrics-bind-address',
  placeholder: 'host:port',
  description: 'where to serve /metrics; 0 for off',
  default: '127.0.0.1:8080',
  parse: parseBindAddress,
};

export const LOG_LEVEL: Flag<string> = {
  name: 'log-level',
  placeholder: 'debug|info|warn|error',
  description: 'least severe level to log',
  default: 'info',
  parse: oneOf('debug', 'info', 'warn', 'error'),
};

export interface BindAddress {
  /** Unset means every interface. */
  host: string | undefined;
  port: number;
}

function parseBindAddress(text: string): Parsed<BindAddress | undefined> {
  if (text === '0') return accepted(undefined);
  const [, bracketed, plain, port] = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) return refused(`${quote(text)} is neither host:port, :port nor 0`);
  return accepted({ host: bracketed ?? (plain || undefined), port: Number(port) });
}
