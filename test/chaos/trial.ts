import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import pLimit from 'p-limit';

import { messageOf, waitFor } from '../../sandbox/wait.js';
import { listRuns } from '../support/histories.js';
import { RECOVERY_MS } from './faults/fault.js';
import { searchEverywhere } from './leaks.js';
import type { Rig } from './rig.js';
import { type Scene, setScene } from './scene.js';
import type { Script } from './script.js';
import { compare, openRuns, settle } from './settle.js';
import { Witness } from './witness.js';
import { GATEWAYS, PARKED, SHOP } from './world.js';

/** The wait goes on this long past the bound, which tells a late recovery from none. */
const OVERTIME_MS = 20_000;
/** Temporal refuses a run's signals after 10,000, and terminates it at 51,200 events or 50 MiB. */
const MOST_EVENTS = 10_000;

export interface Result {
  script: Script;
  /** `late` converged, but past its bound. `broken` is a failure of the rig, and says nothing of the product. */
  verdict: 'passed' | 'late' | 'failed' | 'broken';
  problems: string[];
  timeline: string[];
  hits: { fault: string; count: number }[];
  boundMs: number;
  convergedMs?: number;
  /** The longest that a request went to a removed pod, while no fault excused it. */
  staleMs: number;
  writes: number;
  longestHistory: number;
  /** Runnable processes per core at the end. Above 1, timings say as much of the machine as of the product. */
  load: number;
  /** Where the logs of a seed that did not pass are kept. */
  logs?: string;
}

export interface TrialOptions {
  /** Runs beside the edits and faults, is told when they end, and returns what it found wrong. */
  observe?: (scene: Scene, ended: AbortSignal) => Promise<string[]>;
}

export async function runTrial(rig: Rig, script: Script, { observe }: TrialOptions = {}): Promise<Result> {
  const faults = script.strikes.map(({ fault }) => fault);
  const boundMs = Math.max(RECOVERY_MS, ...faults.map(({ recoveryMs = 0 }) => recoveryMs));
  const result = { script, boundMs, problems: [], timeline: [], hits: [], writes: 0, longestHistory: 0 } as Result;
  const scene = await setScene(rig, script);
  const witness = new Witness(scene, !faults.some(({ needsSweep, isDisorderly }) => needsSweep || isDisorderly));
  try {
    await prepare(scene, script);

    const ended = new AbortController();
    const [observed = []] = await Promise.all([
      observe?.(scene, ended.signal),
      play(scene, script, result).finally(() => ended.abort()),
    ]);
    const { convergedMs, differences } = await settle(scene, witness, boundMs + OVERTIME_MS);

    await scene.editor.checkRivalFinalizers();
    result.longestHistory = await checkRuns(scene);
    const crashed = scene.replicas.filter(({ running }) => !running);
    for (const { role } of crashed) scene.violations.add(`a process in the role ${role} ended by itself`);
    if (crashed.length === 0) {
      await searchEverywhere(scene, { wasWiped: faults.some(({ name }) => name === 'temporal-wiped') });
    }
    result.convergedMs = convergedMs;
    result.problems = [...scene.violations, ...differences, ...observed];
    result.verdict = result.problems.length > 0 ? 'failed' : convergedMs > boundMs ? 'late' : 'passed';
  } catch (error) {
    result.problems = [...scene.violations, messageOf(error)];
    result.verdict = scene.violations.size > 0 ? 'failed' : 'broken';
  }
  result.staleMs = scene.traffic.longestMs;
  result.writes = witness.writes;
  result.load = loadavg()[0] / availableParallelism();
  if (result.verdict !== 'passed' && !rig.stack.workspace.signal.aborted) result.logs = keepLogs(scene, result);
  await scene.close();
  rig.stack.workspace.signal.throwIfAborted();
  return result;
}

/** Waits for the first convergence, pauses the parked Ingresses, and begins to watch the traffic. */
export async function prepare(scene: Scene, { parked }: Script) {
  await Promise.all(scene.replicas.map((replica) => replica.ready()));
  await waitFor('the first convergence', () => expectConverged(scene), { intervalMs: 500, timeoutMs: 90_000 });
  await scene.publish(parked);
  for (const gateway of GATEWAYS) {
    const run = scene.temporal.workflow.getHandle(`ingress/${SHOP}/${PARKED}-${gateway}`);
    await waitFor('a pause', async () => assert.equal((await run.describe()).memo?.status?.state, 'Paused'));
  }
  scene.traffic.start();
}

async function expectConverged(scene: Scene) {
  const { differences } = await compare(scene);
  if (differences.length > 0) throw new Error(differences.join('\n'));
}

/** Returns once the last edit is made and the last fault is over. */
async function play(scene: Scene, { steps, strikes }: Script, { timeline, hits }: Result) {
  const { signal } = scene.stack.workspace;
  setMaxListeners(0, signal);
  const start = Date.now();
  const until = (atMs: number) => sleep(Math.max(0, start + atMs - Date.now()), undefined, { signal });
  const note = (text: string) => timeline.push(`${new Date().toISOString().slice(11, 23)} ${text}`);
  const lanes = new Map(strikes.map(({ fault }) => [fault.lane ?? fault.name, pLimit(1)]));

  async function edit() {
    for (const step of steps) {
      await until(step.atMs);
      await ('world' in step ? scene.publish(step.world) : step.act(scene));
      note(step.text);
    }
  }
  const striking = strikes.map(async ({ atMs, fault, ...occasion }) => {
    await until(atMs);
    await lanes.get(fault.lane ?? fault.name)(async () => {
      note(`FAULT ${fault.name} begins`);
      const allow = fault.traffic ? undefined : scene.traffic.allow(Infinity);
      const count = await fault.strike({ scene, ...occasion });
      allow?.(fault.recoveryMs ?? RECOVERY_MS);
      note(`FAULT ${fault.name} ends, having struck ${count}`);
      hits.push({ fault: fault.name, count });
    });
  });
  // A fault left running would strike the next seed.
  const failure = (await Promise.allSettled([edit(), ...striking])).find(({ status }) => status === 'rejected');
  if (failure) throw failure.reason;
}

/** Returns the length of the longest history. */
async function checkRuns(scene: Scene) {
  const runs = [...(await listRuns(scene.temporal)), ...(await openRuns(scene))];
  for (const { workflowId, status, historyLength } of runs) {
    if (['FAILED', 'TIMED_OUT'].includes(status.name)) scene.violations.add(`a run of ${workflowId} ${status.name}`);
    if (historyLength > MOST_EVENTS) scene.violations.add(`a run of ${workflowId} has ${historyLength} events`);
  }
  return Math.max(0, ...runs.map(({ historyLength }) => historyLength));
}

function keepLogs({ replicas, gateways }: Scene, { script, timeline }: Result) {
  const folder = mkdtempSync(join(tmpdir(), `evenkeel-chaos-${script.seed}-`));
  writeFileSync(join(folder, 'steps.log'), timeline.join('\n'));
  replicas.forEach((replica, index) => writeFileSync(join(folder, `${replica.role}-${index}.log`), replica.log()));
  for (const [name, { requests }] of Object.entries(gateways)) {
    writeFileSync(join(folder, `gateway-${name}.log`), requests.map((request) => JSON.stringify(request)).join('\n'));
  }
  return folder;
}
