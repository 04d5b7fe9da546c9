import { setTimeout as sleep } from 'node:timers/promises';

import { runEvenkeel } from '../../sandbox/evenkeel.js';
import { messageOf } from '../../sandbox/wait.js';
import { listRuns } from '../support/histories.js';
import { checkFanOuts } from './model/fan-outs.js';
import { checkGateways } from './model/gateways.js';
import { checkPools } from './model/pools.js';
import type { Scene } from './scene.js';
import type { Witness } from './witness.js';
import { CROWD } from './world.js';

/** Nothing may be written for this long, with every run closed, before the product counts as at rest. */
const QUIET_MS = 2500;

export interface Settling {
  /** From the call to the first look since which everything has been as wanted. */
  convergedMs?: number;
  /** What was still wrong when the time was up. */
  differences: string[];
}

export async function compare({ cluster, gateways, past }: Scene) {
  const [fanOuts, ...others] = await Promise.all([
    checkFanOuts(cluster, past.now),
    checkGateways(cluster, gateways, past.now),
    checkPools(cluster, past.now),
  ]);
  return { differences: [...fanOuts.differences, ...others.flat()], blocked: fanOuts.blocked };
}

/** The list of runs trails the runs themselves, so each is asked. A sweep belongs to no object. */
export async function openRuns({ temporal }: Scene) {
  const listed = await listRuns(temporal, "ExecutionStatus='Running'");
  const ids = new Set(listed.map(({ workflowId }) => workflowId).filter((id) => !id.startsWith('sweep/')));
  const runs = await Promise.all([...ids].map((id) => temporal.workflow.getHandle(id).describe()));
  return runs.filter(({ status }) => status.name === 'RUNNING');
}

/** A person approves the crowd's loss if the typo is there to stay, and whatever a burst of edits made the guard hold. */
async function approveHeld({ stack, past }: Scene, open: Awaited<ReturnType<typeof openRuns>>) {
  for (const { workflowId, memo } of open) {
    if (!workflowId.startsWith('clusterexternalsecret/') || memo?.status?.reason !== 'DeletionsHeld') continue;
    if (workflowId.endsWith(`/${CROWD}`)) {
      if (!past.now.crowd.hasTypo) continue;
      past.mayLoseCrowd = true;
    }
    await runEvenkeel(stack, ['approve', workflowId, '--yes']);
  }
}

export async function settle(scene: Scene, witness: Witness, limitMs: number): Promise<Settling> {
  const start = Date.now();
  let convergedMs: number | undefined;
  for (;;) {
    scene.stack.workspace.signal.throwIfAborted();
    let differences: string[];
    try {
      const comparison = await compare(scene);
      convergedMs = comparison.differences.length === 0 ? (convergedMs ?? Date.now() - start) : undefined;
      const open = (await openRuns(scene)).filter(({ workflowId }) => !comparison.blocked.includes(workflowId));
      await approveHeld(scene, open);
      const isWriting = Date.now() - witness.lastWrite.at < QUIET_MS;
      differences = [
        ...comparison.differences,
        ...open.map(({ workflowId, memo }) => `the run ${workflowId} is open: ${JSON.stringify(memo)}`),
        ...(isWriting ? [`writes have not stopped: the last was ${witness.lastWrite.text}`] : []),
      ];
    } catch (error) {
      differences = [`cannot look: ${messageOf(error)}`];
    }
    if (differences.length === 0 || Date.now() - start > limitMs) return { convergedMs, differences };
    await sleep(500);
  }
}
