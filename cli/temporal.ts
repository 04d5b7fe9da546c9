import { loadTemporalConfig, TemporalConnection } from '../clients/temporal/connection.js';
import { guessUiUrl, runUrl } from '../clients/temporal/links.js';
import { findWorkers } from '../clients/temporal/pollers.js';
import type { RunRecord } from '../clients/temporal/records.js';
import { Runs } from '../clients/temporal/runs.js';
import type { Problem } from '../rules/engine/fault.js';
import { quote } from '../rules/text.js';
import { ALL_CONTROLLERS } from '../worker/controllers/index.js';
import { TASK_QUEUE } from '../worker/flags.js';
import { controllerNameOf } from '../worker/installation.js';
import type { Settings } from '../worker/settings.js';
import { TEMPORAL_UI_URL } from './options.js';

/** Sends nothing yet. */
export function openRuns(settings: Settings): Runs {
  return new Runs(new TemporalConnection(loadTemporalConfig()), {
    taskQueue: settings.get(TASK_QUEUE),
    controllerOf: (target) => controllerNameOf(ALL_CONTROLLERS, target),
  });
}

export function linkTo(run: RunRecord, { temporal: { config } }: Runs, settings: Settings): string | undefined {
  const uiUrl = settings.get(TEMPORAL_UI_URL) ?? guessUiUrl(config);
  return uiUrl && runUrl(uiUrl, config.namespace, run);
}

export function workersOf({ temporal, options }: Runs): Promise<string[]> {
  return findWorkers(
    temporal,
    options.taskQueue,
    ALL_CONTROLLERS.map(({ name }) => name),
  );
}

export function noWorker({ options }: Runs): Problem {
  return {
    reason: 'NoWorker',
    message: `no worker is polling the task queue ${quote(options.taskQueue)}, so nothing is being reconciled`,
    fix: 'Start "evenkeel run", or check that its TEMPORAL_NAMESPACE and --task-queue are the same as here.',
  };
}
