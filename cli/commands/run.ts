import type { Command } from 'commander';

import { WORKFLOW_BUNDLE } from '../../worker/bundle-path.js';
import { ALL_CONTROLLERS } from '../../worker/controllers/index.js';
import {
  CONTEXT,
  HEALTH_ADDRESS,
  KUBECONFIG,
  LOG_LEVEL,
  METRICS_ADDRESS,
  RESYNC_PERIOD,
  ROLE,
  TASK_QUEUE,
} from '../../worker/flags.js';
import { addFlags, CONTROLLER_FLAGS } from '../flags.js';
import { stopSignal } from '../stop-signal.js';

const FLAGS = [KUBECONFIG, CONTEXT, TASK_QUEUE, ROLE, RESYNC_PERIOD, HEALTH_ADDRESS, METRICS_ADDRESS, LOG_LEVEL];

export function register(program: Command): void {
  const command = program.command('run').description('run the controllers');
  const readSettings = addFlags(command, [...FLAGS, ...CONTROLLER_FLAGS]);
  command.action(async () => {
    const settings = readSettings();
    const signal = stopSignal();
    const { runService } = await import('../../worker/service.js');
    await runService({ settings, known: ALL_CONTROLLERS, workflowBundle: WORKFLOW_BUNDLE, signal });
    // A request that is still waiting on a silent server would hold the process until its deadline.
    process.exit(0);
  });
}
