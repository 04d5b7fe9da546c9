import type { Command } from 'commander';

import { WORKFLOW_BUNDLE } from '../../engine/worker/bundle-path.js';
import { ALL_CONTROLLERS } from '../../controllers/index.js';
import {
  CONTEXT,
  HEALTH_ADDRESS,
  KUBECONFIG,
  LOG_LEVEL,
  METRICS_ADDRESS,
  RESYNC_PERIOD,
  ROLE,
  TASK_QUEUE,
} from '../../engine/worker/flags.js';
import { SHADOW, SHADOW_GRACE_PERIOD, SHADOW_INTERVAL } from '../../engine/worker/shadow/flags.js';
import { addFlags, CONTROLLER_FLAGS } from '../flags.js';
import { addExamples } from '../options.js';
import { stopSignal } from '../stop-signal.js';

const FLAGS = [KUBECONFIG, CONTEXT, TASK_QUEUE, ROLE, RESYNC_PERIOD, HEALTH_ADDRESS, METRICS_ADDRESS, LOG_LEVEL];
const SHADOW_FLAGS = [SHADOW, SHADOW_INTERVAL, SHADOW_GRACE_PERIOD];

export function register(program: Command): void {
  const command = program.command('run').description('run the controllers');
  const readSettings = addFlags(command, [...FLAGS, ...SHADOW_FLAGS, ...CONTROLLER_FLAGS]);
  addExamples(command, 'evenkeel run', 'evenkeel run --controllers ingress', 'evenkeel run --shadow');
  command.action(async () => {
    const settings = readSettings();
    const signal = stopSignal();
    if (settings.get(SHADOW)) {
      const { runShadowService } = await import('../../engine/worker/shadow/service.js');
      await runShadowService(settings, ALL_CONTROLLERS, signal);
    } else {
      const { runService } = await import('../../engine/worker/service.js');
      await runService({ settings, known: ALL_CONTROLLERS, workflowBundle: WORKFLOW_BUNDLE, signal });
    }
    // A request that is still waiting on a silent server would hold the process until its deadline.
    process.exit(0);
  });
}
