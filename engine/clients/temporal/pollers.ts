import { STATUS_QUERY, SWEEP_KIND, workflowIdOf } from '../../rules/run.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';

const RESOURCE_EXHAUSTED = 8;
/** These failures of a query say nothing about the workers. Any other counts as a timeout, which has several codes. */
const INCONCLUSIVE = [GRPC.notFound, GRPC.permissionDenied, GRPC.invalidArgument, RESOURCE_EXHAUSTED];

/** An idle worker renews its poll every 60 s. */
const POLL_LIFE_MS = 75_000;
const PROBE_DEADLINE_MS = 5000;

/**
 * The identities of the workers on a task queue. Temporal goes on listing a worker for minutes after it has died,
 * so the list is believed only if some worker also answers a query, which is put to a controller's sweep.
 */
export async function findWorkers(
  temporal: TemporalConnection,
  taskQueue: string,
  controllers: string[],
  isWanted: (identity: string) => boolean = () => true,
): Promise<string[]> {
  const { namespace } = temporal.config;
  // With no type given, this describes the queue of workflow tasks.
  const queue = await temporal.call((client) =>
    client.workflowService.describeTaskQueue({
      namespace,
      taskQueue: { name: taskQueue },
    }),
  );
  const pollers = queue.pollers.filter(({ identity }) => isWanted(identity ?? ''));
  const isRecent = ({ lastAccessTime }: (typeof pollers)[number]): boolean =>
    Number(lastAccessTime?.seconds) * 1000 > Date.now() - POLL_LIFE_MS;
  const recent = pollers.filter(isRecent);
  const isAnswered = pollers.length > 0 && ((await probe(temporal, controllers)) ?? recent.length > 0);
  if (!isAnswered) return [];
  // A worker has answered, so if none looks recent, it is this machine's clock that is ahead.
  return (queue.pollers.some(isRecent) ? recent : pollers).map(({ identity }) => identity ?? '');
}

/** Whether a worker answers. It is not known if there has been no sweep, or if we may not query. */
async function probe(temporal: TemporalConnection, controllers: string[]): Promise<boolean | undefined> {
  const { namespace } = temporal.config;
  for (const name of controllers) {
    const execution = { workflowId: workflowIdOf({ kind: SWEEP_KIND, name }) };
    const request = { namespace, execution, query: { queryType: STATUS_QUERY } };
    try {
      await temporal.call((client) => client.workflowService.queryWorkflow(request), PROBE_DEADLINE_MS);
      return true;
    } catch (error) {
      if (!INCONCLUSIVE.some((code) => hasCode(error, code))) return false;
    }
  }
  return undefined;
}
