import { isDnsLabel, isDnsSubdomain } from '../../engine/rules/kubernetes/names.js';
import { type ObjectRef, parseKey } from '../../engine/rules/kubernetes/ref.js';
import { RESYNC_PERIOD, TASK_QUEUE } from '../../engine/worker/flags.js';
import type { CommandDefinition } from '../../engine/worker/program.js';
import { type Flag, optional } from '../../engine/worker/settings.js';
import { accepted, refused } from '../../util/parsed.js';
import { quote } from '../../util/text.js';
import { ARGUMENTS } from '../command.js';
import { parseNameAmong, relatedKindsIn } from '../object-name.js';
import { CLUSTER_FLAGS, OUTPUT, parsePositiveDuration, switchFlag, TEMPORAL_FLAGS, WHERE_FLAGS } from '../options.js';

// The commands that only read.

const WATCH = switchFlag('watch', 'keep showing it as it changes', 'w');

const LIMIT: Flag<number> = {
  name: 'limit',
  placeholder: 'count',
  description: 'how many runs to show',
  default: '20',
  parse: (text) =>
    /^[1-9]\d{0,5}$/.test(text) ? accepted(Number(text)) : refused(`${quote(text)} is not a count from 1 to 999999`),
};

const SINCE: Flag<number | undefined> = {
  name: 'since',
  placeholder: 'duration',
  description: 'how far back to look; with no object, 1h unless given',
  default: '',
  parse: optional(parsePositiveDuration),
};

const SERVICE_ACCOUNT: Flag<ObjectRef | undefined> = {
  name: 'service-account',
  placeholder: 'namespace/name',
  description: "check this ServiceAccount's RBAC rights instead of your own",
  default: '',
  parse: optional((text) => {
    const ref = parseKey(text);
    return isDnsLabel(ref.namespace ?? '') && isDnsSubdomain(ref.name)
      ? accepted(ref)
      : refused(`${quote(text)} is not namespace/name`);
  }),
};

export const status: CommandDefinition = {
  name: 'status',
  group: 'Look',
  argument: ARGUMENTS.kind,
  summary: 'list what has not converged, since when and why',
  description: 'Lists what has not converged, since when and why, in every namespace unless -n names one.',
  flags: [WATCH, ...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS, ...TEMPORAL_FLAGS],
  usesControllers: true,
  examples: ['evenkeel status', 'evenkeel status {kind} -n shop --watch', "evenkeel status -o json | jq '.totals'"],
  action: async ([kind], settings) =>
    (await import('../actions/status.js')).status(settings, kind, settings.get(WATCH)),
};

export const describe: CommandDefinition = {
  name: 'describe',
  group: 'Look',
  argument: ARGUMENTS.object,
  summary: "show an object's state, and the cause and fix of a failure",
  description:
    "Shows an object's state, the cause and fix of a failure, what it depends on and has produced, and its run. Given an object that a controller reads or writes, such as a namespace or a Secret, shows the objects that it concerns.",
  flags: [...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS, ...TEMPORAL_FLAGS],
  usesControllers: true,
  examples: ['evenkeel describe {kind}/example', 'evenkeel describe namespace/shop -o json'],
  async action(words, settings) {
    const related = parseNameAmong(words, relatedKindsIn(settings.program.controllers));
    if (related) await (await import('../actions/describe-related.js')).describeRelated(settings, related);
    else await (await import('../actions/describe.js')).describe(settings, words);
  },
};

export const history: CommandDefinition = {
  name: 'history',
  group: 'Look',
  argument: ARGUMENTS.optionalObject,
  summary: "list what changed in the cluster, or an object's past runs",
  description:
    "Lists an object's runs, newest first: when, what woke each, what it changed and how long it took. With no object, lists every run that changed something.",
  flags: [SINCE, LIMIT, ...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS, ...TEMPORAL_FLAGS],
  usesControllers: true,
  examples: [
    'evenkeel history --since 8h',
    'evenkeel history {kind}/example',
    'evenkeel history {kind}/example --limit 100 -o json',
  ],
  action: async (words, settings) =>
    (await import('../actions/history.js')).history(settings, words, {
      limit: settings.get(LIMIT),
      sinceMs: settings.get(SINCE),
    }),
};

export const doctor: CommandDefinition = {
  name: 'doctor',
  group: 'Look',
  summary: 'check the installation, and say how to fix it',
  description:
    'Checks connections, CRDs, RBAC, search attributes, workers, and what each controller depends on. Exits 1 if a check fails.',
  flags: [SERVICE_ACCOUNT, OUTPUT, ...CLUSTER_FLAGS, TASK_QUEUE, RESYNC_PERIOD],
  usesControllers: true,
  examples: ['evenkeel doctor', 'evenkeel doctor --service-account platform/controllers --controllers {controller}'],
  action: async (_words, settings) =>
    (await import('../actions/doctor.js')).doctor(settings, settings.get(SERVICE_ACCOUNT)),
};
