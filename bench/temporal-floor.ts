import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';

import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';

import type { Stack } from '../sandbox/stack.js';
import { timed } from './measure.js';
import { Events } from './observer.js';

/** Lends `use` a function that times an empty workflow, from its start until its one activity runs. */
export async function withEmptyWorkflow<T>(
  { temporalAddress: address, temporalNamespace: namespace }: Stack,
  use: (measure: () => Promise<number>) => Promise<T>,
): Promise<T> {
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  const arrivals = new Events<void>('empty workflows');
  const taskQueue = 'empty';
  const [native, connection] = [await NativeConnection.connect({ address }), await Connection.connect({ address })];
  const client = new Client({ connection, namespace });
  const worker = await Worker.create({
    connection: native,
    namespace,
    taskQueue,
    workflowsPath: fileURLToPath(new URL('./empty-workflow.js', import.meta.url)),
    activities: { arrive: () => Promise.resolve().then(arrivals.emit) },
  });
  const start = (): Promise<unknown> => client.workflow.start('empty', { taskQueue, workflowId: randomUUID() });
  try {
    return await worker.runUntil(use(() => timed(() => Promise.all([arrivals.next(1, () => true), start()]))));
  } finally {
    await Promise.all([native.close(), connection.close()]);
  }
}
