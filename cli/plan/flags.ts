import { accepted } from '../../rules/parsed.js';
import { type Flag, listOf, optional } from '../../worker/settings.js';
import { CONTROLLER_FLAGS } from '../flags.js';
import { ALL_NAMESPACES, CLUSTER_FLAGS, NAMESPACE, OUTPUT, switchFlag } from '../options.js';

export const ALL = switchFlag('all', 'plan every object, in every namespace');
export const RECURSIVE = switchFlag('recursive', 'read the subdirectories of -f too', 'R');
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

export const FIELD_MANAGER: Flag<string | undefined> = {
  name: 'field-manager',
  placeholder: 'name',
  description: 'lay the files over the cluster as server-side apply by this manager would',
  default: '',
  parse: optional(accepted),
};

export const PLAN_FLAGS: Flag[] = [
  ALL,
  FILENAME,
  RECURSIVE,
  OFFLINE,
  FIELD_MANAGER,
  { ...NAMESPACE, description: 'namespace of the object, and of manifests that name none' },
  ALL_NAMESPACES,
  OUTPUT,
  ...CLUSTER_FLAGS,
  ...CONTROLLER_FLAGS,
];
