import type { Flag, ObjectRef } from 'evenkeel';
import {
  CLUSTER_FLAGS,
  type CommandDefinition,
  FILENAME,
  FORMAT,
  isDnsLabel,
  isDnsSubdomain,
  listOf,
  NAMESPACE,
  optional,
  parseKey,
  RECURSIVE,
} from 'evenkeel/engine';

import { accepted, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';

/** They follow those of `plan`: 1 is something to read, and 3 is something to fix. */
export const EXIT_CODES = { same: 0, differs: 1, error: 2, blocked: 3 };

const CLASS: Flag<string[] | undefined> = {
  name: 'class',
  placeholder: 'name',
  description: "the IngressClasses to report on; by default, ingress-nginx's",
  default: '',
  repeatable: true,
  parse: listOf('class'),
};

const CONFIG_MAP: Flag<ObjectRef | undefined> = {
  name: 'configmap',
  placeholder: 'namespace/name',
  description: "ingress-nginx's ConfigMap; by default, the one with its usual name or labels",
  default: '',
  parse: optional((text) => {
    const ref = parseKey(text);
    const isValid = isDnsLabel(ref.namespace ?? '') && isDnsSubdomain(ref.name);
    return isValid ? accepted(ref) : refused(`${quote(text)} is not NAMESPACE/NAME`);
  }),
};

const CARRIED_OVER: Flag<string[] | undefined> = {
  name: 'carried-over',
  placeholder: 'setting',
  description: 'settings of that ConfigMap that you have given the gateway too',
  default: '',
  repeatable: true,
  parse: listOf('setting'),
};

export const migrate: CommandDefinition = {
  name: 'migrate',
  group: 'Look',
  summary: 'say what leaving ingress-nginx would change',
  description:
    'Says of each Ingress of ingress-nginx whether Evenkeel would serve it the same, differently, or not at all. ' +
    'It writes nothing, and needs neither Temporal nor a gateway.',
  flags: [
    { ...FILENAME, description: 'manifests to read instead of a cluster' },
    { ...RECURSIVE, description: 'read the subdirectories of -f too' },
    { ...NAMESPACE, description: 'the one namespace to report on; with -f, that of manifests that name none' },
    CLASS,
    CONFIG_MAP,
    CARRIED_OVER,
    FORMAT,
    ...CLUSTER_FLAGS,
  ],
  usesControllers: true,
  exitCodes: '0 if every Ingress stays the same, 1 if some differ, 3 if some are blocked, 2 for an error.',
  errorCode: EXIT_CODES.error,
  examples: [
    'evenkeel migrate',
    'evenkeel migrate -R -f manifests/ -o markdown > report.md',
    'helm template shop ./chart | evenkeel migrate -n shop -f -',
  ],
  async action(_words, settings) {
    const { runMigrate } = await import('./migrate/run.js');
    const selection = {
      classes: settings.get(CLASS),
      configMap: settings.get(CONFIG_MAP),
      carriedOver: settings.get(CARRIED_OVER) ?? [],
    };
    process.exitCode = EXIT_CODES[await runMigrate(settings, selection)];
  },
};
