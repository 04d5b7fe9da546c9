import { createRequire } from 'node:module';

import { noopMetricMeter } from '@temporalio/common';
import { DefaultLogger } from '@temporalio/worker';
import { expect, test } from 'vitest';

import { WORKFLOW_WORKER } from '../../../worker/worker-role.js';

const insideSdk = createRequire(createRequire(import.meta.url).resolve('@temporalio/worker'));
const { compileWorkerOptions } = insideSdk('./worker-options.js');

// A freeze has to land within workflow code to do harm, which a test cannot arrange. This guards the cure instead,
// since it rests on an option that the SDK does not promise to keep.
test('the SDK does not interrupt workflow code in a worker that was frozen for an hour', () => {
  const options = compileWorkerOptions({ ...WORKFLOW_WORKER, taskQueue: 'a' }, new DefaultLogger(), noopMetricMeter);
  expect(options.isolateExecutionTimeoutMs).toBeGreaterThan(3_600_000);
});
