import { setTimeout as sleep } from 'node:timers/promises';

import { lastLines } from './child.js';
import type { Demo, Hint, RunningDemo, Tools } from './demos/demo.js';
import { DEMOS } from './demos/index.js';
import { type Evenkeel, startEvenkeel } from './evenkeel.js';
import { type Stack, startStack } from './stack.js';
import { shellWord, writeTools } from './tools.js';
import { messageOf, waitFor } from './wait.js';

export interface TourOptions {
  /** Return as soon as the examples have converged, and throw if they do not. */
  check: boolean;
  /** Apply the examples, and leave it to the user to start Evenkeel. */
  withoutService?: boolean;
  /** Ends the sandbox at any stage. */
  signal: AbortSignal;
  print: (line: string) => void;
  /** @default every controller's */
  demos?: readonly Demo[];
  /** How long the examples get to converge. @default 120_000 */
  timeoutMs?: number;
}

type NamedDemo = RunningDemo & { name: string };

/**
 * `evenkeel sandbox`: starts the stack and Evenkeel, and converges the examples. Without `check` it then runs until
 * the signal fires or a program crashes, and throws that reason. However it ends, nothing is left behind.
 */
export async function runTour(options: TourOptions): Promise<void> {
  const { check, withoutService, print, demos = DEMOS, timeoutMs, signal } = options;
  const crashed = new AbortController();
  const ending = AbortSignal.any([signal, crashed.signal]);
  const running: NamedDemo[] = [];
  let stack: Stack | undefined;
  try {
    stack = await startStack({
      crds: demos.flatMap((demo) => demo.crds),
      ui: true,
      signal: ending,
      onProgress: print,
      onCrash: (error) => crashed.abort(error),
    });
    for (const demo of demos) running.push({ ...(await demo.start(stack)), name: demo.name });

    if (!withoutService) print('Starting Evenkeel');
    const evenkeel = withoutService
      ? undefined
      : await startEvenkeel(stack, { args: argumentsOf(running), env: environmentOf(running) });

    print('Applying the examples');
    for (const demo of running) await applyExamples(stack, demo);
    const failures = evenkeel ? await converge(running, { print, timeoutMs, signal: ending }) : [];
    if (check && failures.length > 0) {
      throw new Error(`${failures.join('\n')}\nEvenkeel's log ends:\n${lastLines(evenkeel?.log() ?? '', 10)}`);
    }
    if (check) return;

    // A failure leaves the sandbox running, since that is where to look into it.
    print([...failures, '', ...welcome(stack, evenkeel, running)].join('\n'));
    for (;;) await sleep(3_600_000, undefined, { signal: ending });
  } catch (error) {
    // Once the programs stop, any step under way fails too. The reason for stopping is the error to report.
    ending.throwIfAborted();
    throw error;
  } finally {
    await stack?.stop();
    await Promise.all(running.map(async (demo) => demo.stop?.()));
  }
}

function argumentsOf(demos: readonly RunningDemo[]): string[] {
  return demos.flatMap((demo) => demo.args ?? []);
}

function environmentOf(demos: readonly RunningDemo[]): Record<string, string> {
  return Object.fromEntries(demos.flatMap((demo) => Object.entries(demo.env ?? {})));
}

async function applyExamples({ cluster }: Stack, { examples }: RunningDemo): Promise<void> {
  if (typeof examples === 'function') await examples();
  else for (const manifest of examples) await cluster.apply(manifest);
}

/** Reports each demo as it converges, and returns the reasons of those that do not. */
async function converge(
  demos: readonly NamedDemo[],
  { print, ...wait }: Pick<TourOptions, 'print' | 'timeoutMs' | 'signal'>,
): Promise<string[]> {
  const failures: string[] = [];
  await Promise.all(
    demos.map(async (demo) => {
      try {
        const summary = await waitFor(`the ${demo.name} example`, () => demo.check(), { ...wait, intervalMs: 250 });
        print(`Converged: ${summary}`);
      } catch (error) {
        failures.push(messageOf(error));
      }
    }),
  );
  wait.signal.throwIfAborted();
  return failures;
}

function welcome(stack: Stack, evenkeel: Evenkeel | undefined, demos: readonly RunningDemo[]): string[] {
  const tools = writeTools(stack, environmentOf(demos));
  const hints = evenkeel ? demos.flatMap((demo) => demo.hints(tools)) : takeoverHints(tools, argumentsOf(demos));
  return [
    `Temporal UI   ${stack.uiUrl ?? ''}`,
    `Temporal      ${stack.temporalAddress}`,
    `Kubeconfig    ${stack.kubeconfig}`,
    ...(evenkeel ? [`Log           ${evenkeel.logFile}`, `Metrics       ${evenkeel.metricsUrl}/metrics`] : []),
    '',
    'Things to try, in another terminal:',
    ...hints.flatMap(({ title, commands }) => ['', `${title}:`, ...commands.map((command) => `  ${command}`)]),
    '',
    'To point plain kubectl, temporal and evenkeel at the sandbox:',
    `  export PATH=${shellWord(stack.workspace.path('bin'))}:"$PATH"`,
    '',
    'Press Ctrl-C to stop it and remove its data.',
  ];
}

function takeoverHints({ evenkeel }: Tools, args: string[]): Hint[] {
  const command = (...words: string[]): string[] => [[evenkeel, ...[...words, ...args].map(shellWord)].join(' ')];
  // The default ports may be taken.
  const run = ['run', '--health-probe-bind-address=0', '--metrics-bind-address=0'];
  return [
    { title: 'See what Evenkeel would change', commands: command('plan', '--all') },
    {
      title: 'Follow the differences, and write nothing',
      commands: command(...run, '--shadow', '--shadow-grace-period=0s'),
    },
    { title: 'Take over', commands: command(...run) },
  ];
}
