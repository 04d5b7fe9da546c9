import type { KubeReader } from '../engine/clients/kubernetes/reader.js';
import { loadTemporalConfig } from '../engine/clients/temporal/config.js';
import { TemporalConnection } from '../engine/clients/temporal/connection.js';
import { guessUiUrl, runUrl } from '../engine/clients/temporal/links.js';
import { findWorkers } from '../engine/clients/temporal/pollers.js';
import type { RunRecord } from '../engine/clients/temporal/records.js';
import { Runs } from '../engine/clients/temporal/runs.js';
import { Fault, type Problem, reportOf } from '../engine/rules/fault.js';
import { TASK_QUEUE } from '../engine/worker/flags.js';
import { controllerNameOf } from '../engine/worker/installation.js';
import { checkCluster } from '../engine/worker/one-cluster.js';
import type { Settings } from '../engine/worker/settings.js';
import { quote } from '../util/text.js';
import { TEMPORAL_UI_URL } from './options.js';

/** The connection is made on first use. */
export function openRuns(settings: Settings): Runs {
  return new Runs(new TemporalConnection(loadTemporalConfig), {
    taskQueue: settings.get(TASK_QUEUE),
    controllerOf: (target) => controllerNameOf(settings.program.controllers, target),
  });
}

export function linkTo(run: RunRecord, { temporal: { config } }: Runs, settings: Settings): string | undefined {
  const uiUrl = settings.get(TEMPORAL_UI_URL) ?? guessUiUrl(config);
  return uiUrl && runUrl(uiUrl, config.namespace, run);
}

export function workersOf({ temporal, options }: Runs, { program }: Settings): Promise<string[]> {
  return findWorkers(
    temporal,
    options.taskQueue,
    program.controllers.map(({ name }) => name),
  );
}

/** `--context` changes the cluster but not the Temporal namespace, and the runs would then be another cluster's. */
export async function otherCluster(
  reader: KubeReader,
  runs: Runs,
  { program }: Settings,
): Promise<Problem | undefined> {
  try {
    await checkCluster({ reader, runs, known: program.controllers });
    return undefined;
  } catch (error) {
    const { reason, message } = reportOf(error);
    const fix = 'Make the kubeconfig context and TEMPORAL_NAMESPACE name the same installation.';
    // Not everyone may read kube-system, and the command's next request reports an unreachable server.
    return reason === 'OtherCluster' ? { reason, message, fix } : undefined;
  }
}

export async function requireSameCluster(reader: KubeReader, runs: Runs, settings: Settings): Promise<void> {
  const problem = await otherCluster(reader, runs, settings);
  if (problem) throw new Fault(problem);
}

export function noWorker({ options }: Runs): Problem {
  return {
    reason: 'NoWorker',
    message: `no worker is polling the task queue ${quote(options.taskQueue)}, so nothing is being reconciled`,
    fix: 'Start "evenkeel run", or check that its TEMPORAL_NAMESPACE and --task-queue are the same as here.',
  };
}

/** The warning of a command that has answered without Temporal's runs. */
export function notAsked(error: unknown): Problem {
  const { reason, message, fix } = reportOf(error);
  return { reason, message: `runs are left out, and this was compared from your machine instead: ${message}`, fix };
}
