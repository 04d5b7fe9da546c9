import { type Flag, listOf, oneOf, optional, splitList } from '../../engine/worker/settings.js';
import { accepted, type Parsed } from '../../util/parsed.js';
import { ALL_NAMESPACES, CLUSTER_FLAGS, NAMESPACE, OUTPUT, switchFlag } from '../options.js';
import { type Check, CHECKS } from './gate.js';

export const ALL = switchFlag('all', 'plan every object, in every namespace');
export const RECURSIVE = switchFlag('recursive', 'read the subdirectories of -f and --base too', 'R');
export const OFFLINE = switchFlag('offline', 'take the files for the whole cluster, and connect to nothing');

export const FILENAME: Flag<string[] | undefined> = {
  name: 'filename',
  short: 'f',
  placeholder: 'file|directory|-',
  description: 'manifests to lay over the cluster, as kubectl apply would',
  default: '',
  repeatable: true,
  parse: listOf('file'),
};

export const APPLY_AS: Flag<string | undefined> = {
  name: 'field-manager',
  placeholder: 'name',
  description: 'lay the files over the cluster as server-side apply by this manager would',
  default: '',
  parse: optional(accepted),
};

export const BASE: Flag<string[] | undefined> = {
  name: 'base',
  placeholder: 'file|directory',
  description: 'the manifests as they were; an object that -f no longer has is deleted',
  default: '',
  repeatable: true,
  parse: listOf('file'),
};

export const RELATIVE = switchFlag('relative', 'show only what the files cause');

export const FAIL_ON: Flag<Check[]> = {
  name: 'fail-on',
  placeholder: CHECKS.join(','),
  description: 'exit with 3 if the files block an object, take a protection off a path, or delete',
  default: '',
  repeatable: true,
  parse(text): Parsed<Check[]> {
    const checks = splitList(text).map(oneOf(...CHECKS));
    return checks.find((check) => !check.ok) ?? accepted(checks.flatMap((check) => (check.ok ? check.value : [])));
  },
};

export const FORMAT: Flag<'text' | 'json' | 'markdown'> = {
  ...OUTPUT,
  placeholder: 'text|json|markdown',
  parse: oneOf('text', 'json', 'markdown'),
};

export const PLAN_FLAGS: Flag[] = [
  ALL,
  FILENAME,
  RECURSIVE,
  BASE,
  RELATIVE,
  FAIL_ON,
  OFFLINE,
  APPLY_AS,
  { ...NAMESPACE, description: 'namespace of the object, and of manifests that name none' },
  ALL_NAMESPACES,
  FORMAT,
  ...CLUSTER_FLAGS,
];
