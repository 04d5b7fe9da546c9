import { randomUUID } from 'node:crypto';

import type { Client } from '@temporalio/client';
import pMap from 'p-map';

import { waitFor } from '../../sandbox/wait.js';

/** What the tests ask of a Temporal server, so that {@link openRuns} holds. */
export const TEMPORAL_TEST_SETTINGS = {
  // Tests poll the list of runs far more often than a person would.
  'frontend.namespaceRPS.visibility': 1000,
  // The dev server has one shard, so with one worker its list learns of starts and closes in their order.
  'history.visibilityProcessorSchedulerWorkerCount': 1,
  // Tasks are otherwise forwarded between four partitions.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

const BARRIER = 'test-barrier';

/** Temporal's list trails the runs themselves by a moment, so poll on it. */
export async function listRuns(client: Client, query?: string) {
  const runs = [];
  for await (const run of client.workflow.list({ query })) if (run.type !== BARRIER) runs.push(run);
  return runs;
}

/**
 * The runs that were open at some moment after the call, however far the list was trailing. A run of our own marks
 * the call: once the list shows that it closed, the list shows everything that happened before it.
 */
export async function openRuns(client: Client) {
  const workflowId = `${BARRIER}/${randomUUID()}`;
  await (await client.workflow.start(BARRIER, { workflowId, taskQueue: BARRIER })).terminate();
  const isListed = async () => {
    const { count } = await client.workflow.count(`WorkflowId = '${workflowId}' AND ExecutionStatus = 'Terminated'`);
    if (count === 0) throw new Error('it is still behind');
  };
  await waitFor("Temporal's list of runs", isListed, { intervalMs: 20, timeoutMs: 60_000 });
  return listRuns(client, "ExecutionStatus = 'Running'");
}

/** Waits until no run is open, or none whose ID matches. A change that has yet to start its run is not waited for. */
export async function idle(client: Client, workflowId: string | RegExp = /./) {
  const matches = (id: string) => (typeof workflowId === 'string' ? id === workflowId : workflowId.test(id));
  const assertNone = (runs: { workflowId: string }[]) => {
    const ids = runs.map((run) => run.workflowId).filter(matches);
    if (ids.length > 0) throw new Error(`still open: ${ids.join(', ')}`);
  };
  const noneOpen = async () => {
    // The plain list is cheap, and is right whenever it says to go on waiting.
    assertNone(await listRuns(client, "ExecutionStatus = 'Running'"));
    assertNone(await openRuns(client));
  };
  await waitFor('runs to close', noneOpen, { intervalMs: 300, timeoutMs: 150_000 });
}

/** All that a reader of the namespace can see of every run, pending activities included, with payloads decoded. */
export async function historiesAsText(client: Client) {
  const texts = await pMap(
    await listRuns(client),
    async ({ workflowId, runId }) => {
      const handle = client.workflow.getHandle(workflowId, runId);
      return JSON.stringify(decodeBytes([(await handle.describe()).raw, await handle.fetchHistory()]));
    },
    { concurrency: 8 },
  );
  return texts.join('\n');
}

/** Left to itself, `JSON.stringify` would hide a payload's text in base64. */
function decodeBytes(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (Array.isArray(value)) return value.map(decodeBytes);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, decodeBytes(field)]));
}
