import { type InjectedSinks, NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';

import { engineActivities } from '../activities/engine/activities.js';
import { type Activities, attemptSignal, supervise } from '../activities/engine/attempt.js';
import { type Sweepable, sweepActivities } from '../activities/engine/sweep.js';
import { KubeClient } from '../clients/kubernetes/client.js';
import { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import { TemporalError } from '../clients/temporal/connection.js';
import { wait } from '../clients/wait.js';
import type { EngineSinks } from '../workflows/engine/messages.js';
import { kindsOf } from './installation.js';
import { passReporter } from './pass-reports.js';
import type { Process } from './process.js';
import { installTemporalRuntime } from './temporal-runtime.js';

const RESTART_MS = 2000;

const EVERY_WORKER = {
  // A batch that is cut short is done again by another worker. Both fit in Kubernetes' default 30 s.
  shutdownGraceTime: '10s',
  shutdownForceTime: '20s',
} satisfies Partial<WorkerOptions>;

export const WORKFLOW_WORKER = {
  // The default is sized from the heap limit, and would hold thousands of runs.
  maxCachedWorkflows: 500,
  // How long a run waits for the worker that last had it, which may be dead.
  stickyQueueScheduleToStartTimeout: '3s',
  // Kubernetes is the only source of truth, so a run that cannot be replayed should free its ID for a new one.
  workflowFailureErrorTypes: { '*': ['NondeterminismError'] },
  // The SDK interrupts workflow code after 5 s by the wall clock, which a frozen or starved process also reaches, and
  // Node ends a process that is interrupted inside a promise hook. The option works, but is not in the SDK's types.
  isolateExecutionTimeout: '24h',
} satisfies Partial<WorkerOptions> & { isolateExecutionTimeout: string };

/** Runs the workflows and activities until the process is told to stop, starting over if Temporal drops the workers. */
export async function runWorkerRole(process: Process, workflowBundle: string): Promise<void> {
  const { runs, readiness, signal } = process;
  installTemporalRuntime(process.metrics);
  const queues = queuesOf(process, workflowBundle);
  let problem: string | undefined = 'not polling yet';
  readiness.add('worker', () => (problem === undefined ? [] : [problem]), { needsTemporal: true });

  do {
    try {
      await poll(process, queues, () => (problem = undefined));
    } catch (error) {
      const cause = new TemporalError(runs.temporal.config, error).message;
      if (cause !== problem) log.warn({ cause }, 'the worker stopped, and will start again');
      problem = cause;
    }
  } while (await wait(RESTART_MS, signal));
}

async function poll({ runs, traces, signal }: Process, queues: WorkerOptions[], onPolling: () => void): Promise<void> {
  const { address, namespace, connectionOptions } = runs.temporal.config;
  const connection = await NativeConnection.connect({ ...connectionOptions, address });
  const workers: Worker[] = [];
  const running: Promise<void>[] = [];
  const stop = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  signal.addEventListener('abort', stop);
  try {
    for (const queue of queues) {
      const worker = await Worker.create({
        ...EVERY_WORKER,
        ...queue,
        ...traces?.workerOptions,
        connection,
        namespace,
      });
      workers.push(worker);
      running.push(worker.run());
    }
    onPolling();
    if (!signal.aborted) await Promise.race(running);
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
    await Promise.allSettled(running);
    await connection.close();
  }
}

function queuesOf(process: Process, workflowBundle: string): WorkerOptions[] {
  const { controllers, kubernetes, runs } = process;
  const { taskQueue } = runs.options;
  const kube = new KubeClient(kubernetes, attemptSignal);
  const reader = new LiveReader(kubernetes, attemptSignal);
  const sweepables = controllers.map(({ controller, reconciler }): [string, Sweepable] => [
    controller.name,
    { kinds: kindsOf(controller), plan: () => reconciler.plan({ reader, sweep: true }) },
  ]);
  const activities = joinActivities([
    engineActivities(runs),
    sweepActivities(runs, new Map(sweepables)),
    ...controllers.map(({ reconciler }) => reconciler.activities(kube)),
  ]);

  const limited = controllers.flatMap(({ reconciler }) => reconciler.limitedQueues?.(kube) ?? []);
  return [
    {
      ...WORKFLOW_WORKER,
      taskQueue,
      workflowBundle: { codePath: workflowBundle },
      activities: supervise(activities),
      sinks: sinksOf(process),
    },
    ...limited.map((queue) => ({
      taskQueue: `${taskQueue}-${queue.name}`,
      activities: supervise(queue.activities),
      maxTaskQueueActivitiesPerSecond: queue.perSecond,
    })),
  ];
}

function joinActivities(groups: Activities[]): Activities {
  const entries = groups.flatMap((group) => Object.entries(group));
  const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(`two controllers have an activity named ${twice[0]}`);
  return Object.fromEntries(entries);
}

function sinksOf({ controllers, metrics, traces }: Process): InjectedSinks<EngineSinks> {
  const reportPass = passReporter(metrics);
  return {
    passes: {
      finished: {
        fn: (workflow, report) => {
          traces?.pass(workflow, report);
          reportPass(report);
          controllers
            .find(({ controller }) => controller.name === report.status.controller)
            ?.reconciler.onPass?.(report);
        },
      },
    },
  };
}
