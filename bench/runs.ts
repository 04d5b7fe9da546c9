import { Client, Connection } from '@temporalio/client';

import type { Stack } from '../sandbox/stack.js';
import { waitFor } from '../sandbox/wait.js';
import { rest } from './measure.js';

/** Lends `use` a client of a stack's Temporal. */
export async function withTemporal<T>(stack: Stack, use: (client: Client) => Promise<T>): Promise<T> {
  const connection = Connection.lazy({ address: stack.temporalAddress });
  try {
    return await use(new Client({ connection, namespace: stack.temporalNamespace }));
  } finally {
    await connection.close();
  }
}

/** Counts every run so far, unless a query narrows them. */
export function countRuns(stack: Stack, query?: string): Promise<number> {
  return withTemporal(stack, async (client) => (await client.workflow.count(query)).count);
}

/** Waits until no run is open, or none of those that a query selects. */
export async function settle(stack: Stack, query?: string): Promise<void> {
  await rest();
  const open = ['ExecutionStatus = "Running"', query].filter(Boolean).join(' AND ');
  const noneOpen = async (): Promise<void> => {
    if ((await countRuns(stack, open)) > 0) throw new Error('some are open');
  };
  await waitFor('runs to close', noneOpen, { intervalMs: 500, timeoutMs: 600_000 });
}

/** `object` is `Kind/namespace/name`. */
export function untilBlocked(stack: Stack, object: string): Promise<void> {
  const query = `WorkflowId = "${object.toLowerCase()}" AND ExecutionStatus = "Running" AND EvenkeelState = "Blocked"`;
  const isBlocked = async (): Promise<void> => {
    if ((await countRuns(stack, query)) === 0) throw new Error('its run is not');
  };
  return waitFor(`${object} to be blocked`, isBlocked, { intervalMs: 500 });
}

/** Returns once Temporal has the request. */
export async function askForSweep(stack: Stack, controller: string): Promise<void> {
  const options = { workflowId: `sweep/${controller}`, taskQueue: 'evenkeel', args: [{ name: controller }] };
  await withTemporal(stack, (client) =>
    client.workflow.signalWithStart('sweep', { ...options, signal: 'wake', signalArgs: [] }),
  );
}
