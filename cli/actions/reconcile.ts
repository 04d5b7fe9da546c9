import { setMaxListeners } from 'node:events';

import pMap from 'p-map';

import { isOpen, latestRunOf, liveStatusOf } from '../../engine/clients/temporal/records.js';
import { requestPass } from '../../engine/clients/temporal/requests.js';
import type { Runs } from '../../engine/clients/temporal/runs.js';
import { type ChangeSummary, describeChanges } from '../../engine/rules/changes.js';
import { fixOf } from '../../engine/rules/details.js';
import { Fault, type Problem } from '../../engine/rules/fault.js';
import type { Target } from '../../engine/rules/kubernetes/ref.js';
import { allChangesOf, type RunStatus } from '../../engine/rules/run.js';
import type { Settings } from '../../engine/worker/settings.js';
import { formatDuration } from '../../util/duration.js';
import { counted } from '../../util/text.js';
import { wait } from '../../util/wait.js';
import { findSubject, installedAmong, objectsOf, openCluster, selectKinds } from '../cluster.js';
import { usageError } from '../errors.js';
import { nameOf, requireObject } from '../object-name.js';
import { namespaceFilterOf } from '../options.js';
import { wantsJson } from '../output.js';
import { INTERRUPTED, stopSignal } from '../stop-signal.js';
import { noWorker, openRuns, requireSameCluster, workersOf } from '../temporal.js';
import { type Line, print, printAside, printJson, styled, warn } from '../terminal.js';
import { stateSpan, withFix } from '../views/common.js';

const REQUESTER = 'evenkeel-reconcile';
const CONCURRENCY = 32;
const PROGRESS_INTERVAL_MS = 250;

export interface ReconcileOptions {
  all: boolean;
  wait: boolean;
  timeoutMs: number;
}

interface Result extends Problem {
  object: Target;
  state: RunStatus['state'] | 'Requested' | 'Unknown';
  changes: ChangeSummary;
}

export async function reconcile(settings: Settings, words: string[], options: ReconcileOptions): Promise<void> {
  const runs = openRuns(settings);
  const targets = await (options.all ? everyTarget(settings, words) : namedTarget(settings, words, runs));
  await Promise.all([runs.temporal.check(), requireSameCluster(openCluster(settings), runs, settings)]);
  const checkingWorkers = workersOf(runs, settings).then(
    ({ length }) => length === 0 && warn(withFix(noWorker(runs))),
    // Whoever may start runs need not be allowed to list workers.
    () => undefined,
  );

  const interrupted = stopSignal();
  const deadline = Date.now() + options.timeoutMs;
  const signal = AbortSignal.any([interrupted, timeoutSignal(options.timeoutMs)]);
  setMaxListeners(0, signal);
  const ask = async (target: Target): Promise<Result> => {
    const answered = new AbortController();
    if (!options.all) void showProgress(runs, target, answered.signal);
    const status = await requestPass(runs, target, { requester: REQUESTER, deadline, signal }).finally(() =>
      answered.abort(),
    );
    return status ? resultOf(status) : unanswered(target, interrupted.aborted ? undefined : options.timeoutMs);
  };

  const results = await pMap(
    targets,
    async (target) => {
      const result = options.wait || signal.aborted ? await ask(target) : await wake(runs, target);
      const isWorthALine = result.state !== 'Unknown' || !options.all;
      if (isWorthALine && !wantsJson(settings)) print(resultLines(result));
      return result;
    },
    { concurrency: CONCURRENCY },
  );
  if (!options.wait) await checkingWorkers;

  const converged = results.every(({ state }) => state === 'Converged');
  if (wantsJson(settings)) printJson({ converged, results });
  else if (options.all) print([summaryOf(results)]);
  if (results.some(({ state }) => state !== 'Converged' && state !== 'Requested')) {
    process.exitCode = interrupted.aborted ? INTERRUPTED : 1;
  }
}

/** `AbortSignal.any` holds its sources weakly, so on Node 20 an `AbortSignal.timeout` can be collected unfired. */
function timeoutSignal(milliseconds: number): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), milliseconds);
  return controller.signal;
}

async function namedTarget(settings: Settings, words: string[], runs: Runs): Promise<Target[]> {
  if (words.length === 0) throw usageError('name an object, or give --all');
  const { kube, kind, target } = await findSubject(settings, words);
  await requireObject(kind, target, kube).catch(async (error: unknown) => {
    // A deleted object's run stays open while it has something to clean up.
    const isMissing = error instanceof Fault && error.report.reason === 'NotFound';
    if (!isMissing || !isOpen(await latestRunOf(runs.temporal, target))) throw error;
  });
  return [target];
}

async function everyTarget(settings: Settings, [kindWord, ...rest]: string[]): Promise<Target[]> {
  if (rest.length > 0 || kindWord?.includes('/')) throw usageError('give --all or name an object, not both');
  const kube = openCluster(settings);
  const kinds = await installedAmong(selectKinds(settings, kindWord), kube);
  const namespace = namespaceFilterOf(settings);
  const inScope = kinds.filter(({ resource }) => resource.namespaced || !namespace || kindWord);
  const targets: Target[] = [];
  for await (const { target } of objectsOf(inScope, kube, namespace)) targets.push(target);
  return targets;
}

async function wake(runs: Runs, object: Target): Promise<Result> {
  await runs.wake(object, { causes: [`requested by ${REQUESTER}`] });
  return { object, state: 'Requested', reason: 'Requested', message: 'Temporal has the request', changes: [] };
}

async function showProgress(runs: Runs, target: Target, answered: AbortSignal): Promise<void> {
  printAside([styled('dim', `waking ${nameOf(target)}`)]);
  let shown: string | undefined;
  while (await wait(PROGRESS_INTERVAL_MS, answered)) {
    const step = (await liveStatusOf(runs.temporal, target))?.step;
    if (step && step !== shown && !answered.aborted) printAside([styled('dim', `  ${step}`)]);
    shown = step ?? shown;
  }
}

function resultOf(status: RunStatus): Result {
  const { object, state, reason, message } = status;
  return { object, state, reason, message, fix: fixOf(status), changes: allChangesOf(status) };
}

function unanswered(object: Target, timeoutMs: number | undefined): Result {
  const cause =
    timeoutMs === undefined
      ? { reason: 'Interrupted', message: 'interrupted before a pass had ended' }
      : { reason: 'TimedOut', message: `timed out: no pass ended within ${formatDuration(timeoutMs)}` };
  return { object, state: 'Unknown', ...cause, fix: `See "evenkeel describe ${nameOf(object)}".`, changes: [] };
}

function resultLines({ object, state, message, fix, changes }: Result): Line[] {
  const changed = describeChanges(changes) || (state === 'Converged' ? 'nothing' : '');
  return [
    [`${nameOf(object)}  `, stateSpan(state), `  ${message}`, changed && ` (changed: ${changed})`],
    ...(fix ? [`  ${fix}`] : []),
  ];
}

function summaryOf(results: Result[]): string {
  const words = results.map(({ state }) => (state === 'Unknown' ? 'unanswered' : state.toLowerCase()));
  const counts = [...new Set(words)].map((word) => `${words.filter((each) => each === word).length} ${word}`);
  return [counted(results.length, 'object'), counts.join(', ')].filter(Boolean).join(': ');
}
