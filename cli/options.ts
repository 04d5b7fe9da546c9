import { parseNamespace } from '../engine/rules/kubernetes/names.js';
import {
  CONTEXT,
  CONTROLLERS,
  KUBECONFIG,
  LEASE_NAMESPACE,
  MAX_DELETIONS,
  TASK_QUEUE,
  WATCH_NAMESPACES,
} from '../engine/worker/flags.js';
import { type Flag, oneOf, optional, parseSwitch, type Settings } from '../engine/worker/settings.js';
import { parseDuration } from '../util/duration.js';
import { accepted, type Parsed, refused } from '../util/parsed.js';
import { quote } from '../util/text.js';
import type { NamespaceOptions } from './object-name.js';

// The flags that several commands share.

export function switchFlag(name: string, description: string, short?: string): Flag<boolean> {
  return { name, short, description, default: '', parse: parseSwitch };
}

export const NAMESPACE: Flag<string | undefined> = {
  name: 'namespace',
  short: 'n',
  placeholder: 'name',
  description: 'Kubernetes namespace',
  default: '',
  parse: optional(parseNamespace),
};

export const ALL_NAMESPACES = switchFlag('all-namespaces', 'look in every namespace', 'A');

export const OUTPUT: Flag<'text' | 'json'> = {
  name: 'output',
  short: 'o',
  placeholder: 'text|json',
  description: 'output format',
  default: 'text',
  parse: oneOf('text', 'json'),
};

export const YES = switchFlag('yes', 'do not ask for confirmation', 'y');

export const TEMPORAL_UI_URL: Flag<string | undefined> = {
  name: 'temporal-ui-url',
  placeholder: 'URL',
  description: 'address of the Temporal UI, for links to runs',
  default: '',
  parse: optional((text) =>
    /^https?:\/\//.test(text) && URL.canParse(text) ? accepted(text) : refused('expected an http(s) address'),
  ),
};

export const CLUSTER_FLAGS: Flag[] = [KUBECONFIG, CONTEXT];
export const TEMPORAL_FLAGS: Flag[] = [TASK_QUEUE, TEMPORAL_UI_URL];
export const WHERE_FLAGS: Flag[] = [NAMESPACE, ALL_NAMESPACES];

/** The engine's flags that shape what the controllers decide. */
export const DECIDING_FLAGS: Flag[] = [CONTROLLERS, WATCH_NAMESPACES, LEASE_NAMESPACE, MAX_DELETIONS];

export function parsePositiveDuration(text: string): Parsed<number> {
  const duration = parseDuration(text);
  return duration.ok && duration.value <= 0 ? refused(`${quote(text)} is not longer than zero`) : duration;
}

export function namespaceOptionsOf(settings: Settings, defaultNamespace: string): NamespaceOptions {
  return { namespace: settings.get(NAMESPACE), allNamespaces: settings.get(ALL_NAMESPACES), defaultNamespace };
}

/** For commands about many objects, which look in every namespace unless `-n` names one. */
export function namespaceFilterOf(settings: Settings): string | undefined {
  return settings.get(ALL_NAMESPACES) ? undefined : settings.get(NAMESPACE);
}
