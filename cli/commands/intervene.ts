import { CONTROLLERS, TASK_QUEUE, WATCH_NAMESPACES } from '../../engine/worker/flags.js';
import type { CommandDefinition } from '../../engine/worker/program.js';
import { type Flag, optional } from '../../engine/worker/settings.js';
import { accepted, refused } from '../../util/parsed.js';
import { ARGUMENTS } from '../command.js';
import { CLUSTER_FLAGS, OUTPUT, parsePositiveDuration, switchFlag, WHERE_FLAGS, YES } from '../options.js';

// The commands that change something.

const ALL = switchFlag('all', 'every object, in every namespace unless -n names one');
const NO_WAIT = switchFlag('no-wait', 'return once Temporal has the request');
const DRY_RUN = switchFlag('dry-run', 'only show what would be done');

const DAY_MS = 86_400_000;

const TIMEOUT: Flag<number> = {
  name: 'timeout',
  placeholder: 'duration',
  description: 'how long to wait in all',
  default: '2m',
  parse: (text) => {
    const timeout = parsePositiveDuration(text);
    return timeout.ok && timeout.value > DAY_MS ? refused('at most 24h') : timeout;
  },
};

const REASON: Flag<string> = {
  name: 'reason',
  placeholder: 'text',
  description: 'why, for whoever finds it paused; required',
  default: '',
  parse: (text) => (text.trim() ? accepted(text) : refused('say why, for whoever finds it paused')),
};

const FOR: Flag<number | undefined> = {
  name: 'for',
  placeholder: 'duration',
  description: 'resume by itself after this long',
  default: '',
  parse: optional(parsePositiveDuration),
};

export const reconcile: CommandDefinition = {
  name: 'reconcile',
  group: 'Act',
  argument: ARGUMENTS.objectOrKind,
  summary: 'wake an object, and wait for the outcome',
  description: 'Wakes an object, and waits for a pass that began after the request. Exits 0 only if it converged.',
  flags: [ALL, TIMEOUT, NO_WAIT, ...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS, TASK_QUEUE, CONTROLLERS],
  examples: [
    'evenkeel reconcile {kind}/example',
    'evenkeel reconcile {kind} --all --timeout 10m',
    'evenkeel reconcile --all --no-wait',
  ],
  action: async (words, settings) => {
    const options = { all: settings.get(ALL), timeoutMs: settings.get(TIMEOUT), wait: !settings.get(NO_WAIT) };
    await (await import('../actions/reconcile.js')).reconcile(settings, words, options);
  },
};

export const pause: CommandDefinition = {
  name: 'pause',
  group: 'Act',
  argument: ARGUMENTS.object,
  summary: 'stop all writes for an object',
  description:
    'Records a pause on the object. Nothing is then written for it, except that terminating namespaces are released.',
  flags: [REASON, FOR, ...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS],
  examples: ['evenkeel pause {kind}/example --reason "maintenance" --for 2h'],
  action: async (words, settings) =>
    (await import('../actions/pause.js')).pause(settings, words, {
      reason: settings.get(REASON),
      forMs: settings.get(FOR),
    }),
};

export const resume: CommandDefinition = {
  name: 'resume',
  group: 'Act',
  argument: ARGUMENTS.object,
  summary: 'end a pause',
  description: 'Removes the pause from the object, which then catches up.',
  flags: [...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS],
  examples: ['evenkeel resume {kind}/example'],
  action: async (words, settings) => (await import('../actions/pause.js')).resume(settings, words),
};

export const approve: CommandDefinition = {
  name: 'approve',
  group: 'Act',
  argument: ARGUMENTS.object,
  summary: 'show the deletions that the guard holds, and allow them',
  description:
    'Shows the deletions that the guard holds, asks, and approves them once. An edit, or any other set of deletions, needs a new approval.',
  flags: [YES, DRY_RUN, ...WHERE_FLAGS, OUTPUT, ...CLUSTER_FLAGS],
  usesControllers: true,
  examples: ['evenkeel approve {kind}/example', 'evenkeel approve {kind}/example --dry-run -o json'],
  action: async (words, settings) =>
    (await import('../actions/approve.js')).approve(settings, words, {
      yes: settings.get(YES),
      dryRun: settings.get(DRY_RUN),
    }),
};

export const release: CommandDefinition = {
  name: 'release',
  group: 'Act',
  summary: 'remove our finalizers, to uninstall or in an emergency',
  description:
    'Shows the finalizers that Evenkeel has placed, asks, and removes them. It deletes nothing and needs no Temporal server. Stop Evenkeel first, or it puts them back.',
  flags: [YES, DRY_RUN, OUTPUT, ...CLUSTER_FLAGS, CONTROLLERS, WATCH_NAMESPACES],
  examples: ['evenkeel release --dry-run', 'evenkeel release --yes'],
  action: async (_words, settings) =>
    (await import('../actions/release.js')).release(settings, {
      yes: settings.get(YES),
      dryRun: settings.get(DRY_RUN),
    }),
};
