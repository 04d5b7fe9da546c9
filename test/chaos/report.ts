import { FAULTS } from './faults/index.js';
import { median } from './soak.js';
import type { Result } from './trial.js';

const seconds = (ms: number | undefined) => (ms === undefined ? 'never' : `${(ms / 1000).toFixed(1)} s`);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export function printResult({
  script,
  verdict,
  convergedMs,
  boundMs,
  staleMs,
  load,
  problems,
  timeline,
  logs,
}: Result) {
  const faults = [...new Set(script.strikes.map(({ fault }) => fault.name))].join(', ');
  const timing = `converged: ${seconds(convergedMs)} of ${boundMs / 1000}, stale pods: ${seconds(staleMs)}, load ${load.toFixed(1)} a core`;
  console.log(`seed ${script.seed} ${verdict.toUpperCase()} (${timing}); ${script.topology}; ${faults}`);
  if (verdict === 'passed') return;
  const indented = (lines: string[]) => lines.map((line) => `    ${line}`);
  const steps = indented(timeline.slice(-100));
  console.log(['  Steps:', ...steps, '  Found:', ...indented(problems), `  Logs: ${logs}`].join('\n'));
}

export function printSummary(results: Result[]) {
  const hits = results.flatMap((result) => result.hits);
  console.log(`\n${'Fault'.padEnd(24)}${'Injected'.padStart(9)}${'Struck'.padStart(9)}${'Things struck'.padStart(15)}`);
  for (const { name } of FAULTS) {
    const counts = hits.filter(({ fault }) => fault === name).map(({ count }) => count);
    if (counts.length === 0) continue;
    const cells = [counts.length, counts.filter(Boolean).length].map((cell) => String(cell).padStart(9));
    console.log(name.padEnd(24) + cells.join('') + String(sum(counts)).padStart(15));
  }

  console.log(`\n${sum(results.map(({ script }) => script.steps.length))} edits`);
  console.log(`${sum(results.map(({ writes }) => writes))} writes judged`);
  console.log(`${Math.max(...results.map(({ longestHistory }) => longestHistory))} events in the longest history`);
  console.log(`${seconds(Math.max(...results.map(({ staleMs }) => staleMs)))} at most to a removed pod`);
  for (const bound of new Set(results.map(({ boundMs }) => boundMs))) {
    const times = results.flatMap(({ boundMs, convergedMs }) => (boundMs === bound ? (convergedMs ?? []) : []));
    if (times.length === 0) continue;
    console.log(`Bound ${bound / 1000} s: median ${seconds(median(times))}, longest ${seconds(Math.max(...times))}`);
  }
  for (const verdict of new Set(results.map((result) => result.verdict))) {
    const seeds = results.filter((result) => result.verdict === verdict).map(({ script }) => script.seed);
    console.log(`${seeds.length} ${verdict}${verdict === 'passed' ? '' : `: npm run chaos -- --seeds ${seeds}`}`);
  }
}
