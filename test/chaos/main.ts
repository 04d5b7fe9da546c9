import { setMaxListeners } from 'node:events';
import { parseArgs } from 'node:util';

import { messageOf } from '../../sandbox/wait.js';
import { BREAKAGES, withBreakage } from './breakages.js';
import { faultNamed } from './faults/index.js';
import { printResult, printSummary } from './report.js';
import { type Rig, startRig } from './rig.js';
import { scriptOf, soakScript } from './script.js';
import { watchResources } from './soak.js';
import { type Result, runTrial } from './trial.js';

const USAGE = `npm run chaos -- [options]
  --seeds 1-50,77    which seeds to run (default 1-5)
  --faults a,b       these faults, instead of each seed's own; "none" for none
  --jobs 2           how many sandboxes to run at once (default 1)
  --soak 20          run the first seed for this many minutes, and watch memory, sockets and queues
  --break all|a,b    break a copy of the build in these ways, and pass only if each is caught`;

/** `run` is a name that no other job has. */
type Job = (rig: Rig, run: string) => Promise<{ result: Result; isGood: boolean }>;

function positive(flag: string, text: string) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag}: "${text}" is not a whole number above 0`);
  return Number(text);
}

function parseSeeds(text: string) {
  return text.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map((seed) => positive('seeds', seed));
    if (last < first) throw new Error(`--seeds: "${range}" ends before it begins`);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

function judged(result: Result) {
  printResult(result);
  return { result, isGood: result.verdict === 'passed' };
}

function breakageJob(name: string): Job {
  const breakage = BREAKAGES.find((each) => each.name === name);
  if (!breakage) throw new Error(`--break: choose from ${BREAKAGES.map((each) => each.name).join(', ')}`);
  return async (rig, run) => {
    const script = scriptOf(breakage.seed, run, breakage.faults.map(faultNamed));
    const result = await withBreakage(breakage, (main) => runTrial(rig, script, { main }));
    const findings = result.verdict === 'failed' ? result.problems : [];
    const evidence = findings.find((problem) => breakage.shows.test(problem));
    console.log(evidence ? `${name} CAUGHT: ${evidence}` : `${name} MISSED`);
    if (!evidence) printResult(result);
    return { result, isGood: evidence !== undefined };
  };
}

function jobsOf(options: { seeds: string; faults?: string; soak?: string; break?: string }): Job[] {
  const seeds = parseSeeds(options.seeds);
  if (options.break) {
    return (options.break === 'all' ? BREAKAGES.map(({ name }) => name) : options.break.split(',')).map(breakageJob);
  }
  if (options.soak) {
    const lengthMs = positive('soak', options.soak) * 60_000;
    const observe = watchResources;
    return [async (rig, run) => judged(await runTrial(rig, soakScript(seeds[0], run, lengthMs), { observe }))];
  }
  const only = options.faults === 'none' ? [] : options.faults?.split(',').map(faultNamed);
  return seeds.map((seed) => async (rig, run) => judged(await runTrial(rig, scriptOf(seed, run, only))));
}

async function main() {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: {
      seeds: { ...text, default: '1-5' },
      jobs: { ...text, default: '1' },
      faults: text,
      soak: text,
      break: text,
      help: { type: 'boolean' },
    },
  });
  if (values.help) return console.log(USAGE);
  const jobs = jobsOf(values);
  const sandboxes = Math.min(positive('jobs', values.jobs), jobs.length);
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopped.abort(new Error('interrupted')));

  const results: Result[] = [];
  const queue = jobs.entries();
  async function work() {
    let rig: Rig | undefined;
    try {
      for (const [index, job] of queue) {
        await rig?.clean();
        rig ??= await startRig(stopped.signal);
        const { result, isGood } = await job(rig, `run${index}`);
        results.push(result);
        if (!isGood) process.exitCode = 1;
        if (result.verdict !== 'broken') continue;
        await rig.stop();
        rig = undefined;
      }
    } finally {
      await rig?.stop();
    }
  }
  const ends = await Promise.allSettled(Array.from({ length: sandboxes }, work));
  if (results.length > 0 && !values.break) printSummary(results);
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
}

await main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 2;
});
