import { unescape } from 'node:querystring';

import { activityInfo } from '@temporalio/activity';
import {
  type InjectedSinks,
  NativeConnection,
  type NativeConnectionOptions,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';

import { wait } from '../../util/wait.js';
import { controllerOff, engineActivities } from '../activities/activities.js';
import { type Activities, attemptSignal } from '../activities/attempt.js';
import { supervise } from '../activities/supervise.js';
import { type Sweepable, sweepActivities } from '../activities/sweep.js';
import { KubeClient } from '../clients/kubernetes/client.js';
import { LiveReader } from '../clients/kubernetes/live-reader.js';
import { log } from '../clients/log.js';
import type { TemporalConfig } from '../clients/temporal/config.js';
import { TemporalError } from '../clients/temporal/connection.js';
import { withBatches } from '../rules/batch.js';
import { workflowTypeOf } from '../rules/run.js';
import type { EngineSinks } from '../workflows/messages.js';
import { bundleWorkflows } from './bundle.js';
import { kindsOf, type LoadedController } from './installation.js';
import { passReporter } from './pass-reports.js';
import type { Process } from './process.js';
import { workerIdentityOf } from './same-namespaces.js';
import { installTemporalRuntime } from './temporal-runtime.js';

const RESTART_MS = 2000;
const CREDENTIALS_CHECK_MS = 2000;

const EVERY_WORKER = {
  // A batch that is cut short is done again by another worker. Both fit in Kubernetes' default 30 s.
  shutdownGraceTime: '10s',
  shutdownForceTime: '20s',
} satisfies Partial<WorkerOptions>;

const WORKFLOW_WORKER = {
  // The default is sized from the heap limit, and would hold thousands of runs.
  maxCachedWorkflows: 500,
  // How long a run waits for the worker that last had it, which may be dead.
  stickyQueueScheduleToStartTimeout: '3s',
  // Kubernetes is the only source of truth, so a run that cannot be replayed should free its ID for a new one.
  workflowFailureErrorTypes: { '*': ['NondeterminismError'] },
} satisfies Partial<WorkerOptions>;

/** Runs the workflows and activities until the process is told to stop, starting over if Temporal drops the workers. */
export async function runWorkerRole(process: Process): Promise<void> {
  const { runs, readiness, signal } = process;
  const { workflowBundle: codePath, controllers } = process.settings.program;
  const workflowBundle = codePath === undefined ? { code: await bundleWorkflows(controllers) } : { codePath };
  installTemporalRuntime(process.metrics, runs.options.taskQueue);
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

async function poll(
  { runs, kubernetes, traces, signal }: Process,
  queues: WorkerOptions[],
  onPolling: () => void,
): Promise<void> {
  let { config } = runs.temporal;
  let connection = await connect(config);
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
        identity: workerIdentityOf(kubernetes.watched),
        namespace: config.namespace,
      });
      workers.push(worker);
      running.push(worker.run());
    }
    onPolling();
    const ended = new AbortController();
    const firstToEnd = Promise.race(running).finally(() => ended.abort());
    firstToEnd.catch(() => undefined);
    while (!signal.aborted && (await wait(CREDENTIALS_CHECK_MS, ended.signal))) {
      const latest = runs.temporal.config;
      // The connection in use may still work, so new credentials that the server refuses are only tried again.
      const renewed = latest === config ? undefined : await connect(latest).catch(() => undefined);
      if (!renewed) continue;
      const replaced = connection;
      [config, connection] = [latest, renewed];
      for (const worker of workers) worker.connection = renewed;
      await replaced.close();
      log.info('the worker now uses the rotated credentials for Temporal');
    }
    if (!signal.aborted) await firstToEnd;
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
    await Promise.allSettled(running);
    await connection.close();
  }
}

function connect({ address, connectionOptions, proxy }: TemporalConfig): Promise<NativeConnection> {
  return NativeConnection.connect({ ...connectionOptions, address, proxy: proxy && tunnelThrough(proxy) });
}

function tunnelThrough({ hostname, port, username, password }: URL): NativeConnectionOptions['proxy'] {
  return {
    type: 'http-connect',
    targetHost: `${hostname}:${port || 80}`,
    basicAuth: username ? { username: unescape(username), password: unescape(password) } : undefined,
  };
}

function queuesOf(process: Process, workflowBundle: WorkerOptions['workflowBundle']): WorkerOptions[] {
  const { controllers, kubernetes, runs } = process;
  const { taskQueue } = runs.options;
  const kube = new KubeClient(kubernetes, attemptSignal);
  const reader = new LiveReader(kubernetes, attemptSignal);
  const sweepables = controllers.map(({ controller, reconciler }): [string, Sweepable] => [
    controller.name,
    { kinds: kindsOf(controller), plan: () => reconciler.plan({ reader, sweep: true }) },
  ]);
  const activities = {
    ...activitiesOf(controllers, kube),
    ...engineActivities(runs),
    ...sweepActivities(runs, new Map(sweepables)),
  };

  const limited = controllers.flatMap(({ reconciler }) => reconciler.limitedQueues?.(kube) ?? []);
  return [
    {
      ...WORKFLOW_WORKER,
      taskQueue,
      workflowBundle,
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

/** An activity's name is its controller's own: the calling workflow's type says which controller is meant. */
function activitiesOf(controllers: LoadedController[], kube: KubeClient): Activities {
  const byWorkflowType = new Map(
    controllers.flatMap(({ controller, reconciler }) => {
      const activities = reconciler.activities(kube);
      return withBatches(kindsOf(controller)).map((kind) => [workflowTypeOf(kind), activities] as const);
    }),
  );
  const dispatch = (name: string) => (input: never) =>
    byWorkflowType.get(activityInfo().workflowType ?? '')?.[name]?.(input) ?? Promise.reject(controllerOff());
  const names = [...byWorkflowType.values()].flatMap((activities) => Object.keys(activities));
  return Object.fromEntries(names.map((name) => [name, dispatch(name)]));
}

function sinksOf({ controllers, metrics, traces }: Process): InjectedSinks<EngineSinks> {
  const reporter = passReporter(metrics);
  return {
    passes: {
      recorded: { fn: (_workflow, report) => reporter.recorded(report) },
      finished: {
        fn: (workflow, report) => {
          traces?.pass(workflow, report);
          reporter.finished(report);
          controllers
            .find(({ controller }) => controller.name === report.status.controller)
            ?.reconciler.onPass?.(report);
        },
      },
    },
  };
}
