import { hostname } from 'node:os';

import { distinct } from '../../util/collections.js';
import { digestOf } from '../../util/digest.js';
import { wait } from '../../util/wait.js';
import { log } from '../clients/log.js';
import { findWorkers } from '../clients/temporal/pollers.js';
import type { Problem } from '../rules/fault.js';
import type { WatchedNamespaces } from '../rules/kubernetes/watched-namespaces.js';
import type { Process } from './process.js';

// Any worker on a task queue may get any task, and one that does not watch the task's namespace would drop it. So a
// worker's identity says what it watches, and a process does no work while workers with another list are polling.

const RECHECK_MS = 2000;
/** The identity is repeated in every run's history, so a longer list is replaced by its digest. */
const LONGEST_LIST = 100;

export function workerIdentityOf(watched: WatchedNamespaces): string {
  return `${process.pid}@${hostname()}${watched.names ? ` watching ${listOf(watched)}` : ''}`;
}

/** Gives a problem if some of these workers watch other namespaces than `watched`. */
export function namespaceMismatch(workers: readonly string[], watched: WatchedNamespaces): Problem | undefined {
  const others = distinct(workers.map(listIn)).filter((list) => list !== listOf(watched));
  if (others.length === 0) return undefined;
  return {
    reason: 'OtherNamespaces',
    message: `workers on this task queue watch ${others.join(' or ')}, and this process watches ${listOf(watched)}`,
    fix: 'Give every process and command the same --watch-namespaces. A second installation needs its own Temporal namespace.',
  };
}

/**
 * Returns once no worker with another list is polling, or the process is told to stop. The pod counts as ready
 * meanwhile, so that a rollout which changes the list goes on to stop the old workers.
 */
export async function waitForOtherWorkers({ runs, kubernetes, readiness, settings, signal }: Process): Promise<void> {
  const { watched } = kubernetes;
  const controllers = settings.program.controllers.map(({ name }) => name);
  const isOther = (identity: string): boolean => listIn(identity) !== listOf(watched);
  let problem: Problem | undefined;
  do {
    // If Temporal fails to answer, the last answer stands. An account that may not ask therefore starts at once.
    const others = await findWorkers(runs.temporal, runs.options.taskQueue, controllers, isOther).catch(
      () => undefined,
    );
    const found = others ? namespaceMismatch(others, watched) : problem;
    if (found && !problem) log.warn({ cause: found.message, fix: found.fix }, 'waiting for other workers to stop');
    problem = found;
    readiness.standBy(problem?.message);
  } while (problem && (await wait(RECHECK_MS, signal)));
}

function listOf({ names }: WatchedNamespaces): string {
  if (!names) return 'every namespace';
  return names.join().length <= LONGEST_LIST ? names.join() : `${names.length} namespaces (${digestOf(names)})`;
}

function listIn(identity: string): string {
  return identity.split(' watching ')[1] ?? 'every namespace';
}
