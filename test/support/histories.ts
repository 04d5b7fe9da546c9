import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pMap from 'p-map';

/** Temporal's list trails the runs themselves by a moment, so poll on it. */
export async function listRuns(client: Client, query?: string) {
  const runs = [];
  for await (const run of client.workflow.list({ query })) runs.push(run);
  return runs;
}

/** Throws until the latest run under an ID, if it has had one, is closed and the list says so. */
export async function assertListedAsClosed(client: Client, workflowId: string) {
  try {
    const { runId } = await client.workflow.getHandle(workflowId).describe();
    const closed = await listRuns(client, `RunId = '${runId}' AND ExecutionStatus != 'Running'`);
    if (closed.length === 0) throw new Error(`still open: ${workflowId}`);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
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
