// `npm run record-histories`: adds a history for each shape of run that is not on record yet. With `--replace` it
// drops the others, which gives up the proof that runs of earlier releases can go on.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';

import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';

import { startEvenkeel } from '../../sandbox/evenkeel.js';
import { packagePath } from '../../sandbox/paths.js';
import { startStack } from '../../sandbox/stack.js';
import { DEMO_CRDS, startDemos } from '../support/demos.js';
import { idle, listRuns, TEMPORAL_TEST_SETTINGS } from '../support/histories.js';
import { HISTORIES } from './histories.js';
import { playScenarios } from './scenarios.js';

const { values: options } = parseArgs({ options: { replace: { type: 'boolean' } } });
const stack = await startStack({
  crds: DEMO_CRDS,
  temporalSettings: TEMPORAL_TEST_SETTINGS,
});
const client = new Client({ connection: Connection.lazy({ address: stack.temporalAddress }) });
const demos = await startDemos(stack);
const recorded = new Map<string, string>();

try {
  await startEvenkeel(stack, demos);
  await demos.converge();
  await idle(client);
  await playScenarios(stack, client, snapshot);
  await idle(client);
  await snapshot();
} finally {
  await Promise.all([client.connection.close(), stack.stop(), demos.stop()]);
}

if (options.replace) rmSync(HISTORIES, { recursive: true, force: true });
for (const [name, text] of recorded) {
  const file = join(HISTORIES, name);
  if (existsSync(file)) continue;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  console.log(`added ${name}`);
}

async function snapshot() {
  for (const { workflowId, runId, type } of await listRuns(client)) {
    const handle = client.workflow.getHandle(workflowId, runId);
    const { status, memo } = await handle.describe();
    const state = (memo?.status as { state: string } | undefined)?.state;
    // A run in the middle of a pass would have another shape each time.
    if (status.name === 'RUNNING' && (state === 'Reconciling' || state === 'Converged')) continue;

    const { events } = JSON.parse(historyToJSON(await handle.fetchHistory()), anonymous);
    const stood = (status.name === 'RUNNING' ? `open-${state}` : status.name).toLowerCase();
    const text = `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
    recorded.set(`${type}/${stood}-${shapeOf(events)}.json`, text);
  }
}

/** Takes out the fields that name the recording machine, and throws if it shows anywhere else. Replay reads none of them. */
function anonymous(key: string, value: unknown) {
  if (typeof value !== 'string') return value;
  if (key === 'identity' || key === 'stackTrace') return undefined;
  const plain = value.replace(/^\d+@.+-(?=[\da-f]{32}$)/, 'worker-');
  const text = key === 'data' ? Buffer.from(plain, 'base64').toString() : plain;
  const traces = [packagePath(), stack.workspace.folder, `${homedir()}/`, `@${hostname()}`];
  const trace = traces.find((each) => text.includes(each));
  if (trace) throw new Error(`the field "${key}" of a history holds ${trace}`);
  return plain;
}

/** The commands of a run, in order. */
function shapeOf(events) {
  const commands = events.flatMap((event) => {
    const marker = event.markerRecordedEventAttributes?.details?.data?.payloads[0].data;
    if (marker) return JSON.parse(Buffer.from(marker, 'base64').toString()).activity_type ?? 'marker';
    const isCommand = Object.values<{ workflowTaskCompletedEventId?: string }>(event).some(
      (attributes) => attributes.workflowTaskCompletedEventId,
    );
    return event.activityTaskScheduledEventAttributes?.activityType.name ?? (isCommand ? event.eventType : []);
  });
  return createHash('sha256').update(commands.join()).digest('hex').slice(0, 8);
}
