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
import type { CommandDefinition } from '../../engine/worker/program.js';
import { SHADOW, SHADOW_GRACE_PERIOD, SHADOW_INTERVAL } from '../../engine/worker/shadow/flags.js';
import { stopSignal } from '../stop-signal.js';

const FLAGS = [KUBECONFIG, CONTEXT, TASK_QUEUE, ROLE, RESYNC_PERIOD, HEALTH_ADDRESS, METRICS_ADDRESS, LOG_LEVEL];
const SHADOW_FLAGS = [SHADOW, SHADOW_INTERVAL, SHADOW_GRACE_PERIOD];

export const run: CommandDefinition = {
  name: 'run',
  group: 'Run',
  summary: 'run the controllers',
  description: 'Watches the cluster and runs the workflows, until it is told to stop.',
  flags: [...FLAGS, ...SHADOW_FLAGS],
  usesControllers: true,
  examples: ['evenkeel run', 'evenkeel run --controllers {controller}', 'evenkeel run --shadow'],
  async action(_words, settings) {
    const signal = stopSignal();
    if (settings.get(SHADOW)) {
      const { runShadowService } = await import('../../engine/worker/shadow/service.js');
      await runShadowService(settings, signal);
    } else {
      const { runService } = await import('../../engine/worker/service.js');
      await runService(settings, signal);
    }
    // A request that is still waiting on a silent server would hold the process until its deadline.
    process.exit(0);
  },
};
