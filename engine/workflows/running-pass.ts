import { type ActivityInterfaceFor, type LocalActivityInterfaceFor, workflowInfo } from '@temporalio/workflow';

import type { EngineActivities } from '../activities/activities.js';
import { type ChangeSummary, mergeSummaries, readSummary } from '../rules/changes.js';
import { describeTarget, type ObjectRef, refOf, type Target } from '../rules/kubernetes/ref.js';
import type { Outcome } from '../rules/outcome.js';
import type { RunStatus } from '../rules/run.js';
import { mergeScopes, type Scope, type WakeRequest } from '../rules/wake.js';
import type { Questions } from './ask.js';
import type { Inbox } from './inbox.js';
import type { LongStepOptions, Pass } from './pass.js';
import type { StatusReporter } from './status-reporter.js';
import { longStep, quickStep } from './steps.js';

/** Temporal refuses signals after 10,000, and terminates a run at 51,200 events or 50 MiB. */
const MAX_EVENTS_IN_PASS = 9000;
const MAX_BYTES_IN_PASS = 20 * 2 ** 20;

/** Thrown in place of a step when signals have filled the history. A new run does the pass again. */
export class HistoryFull extends Error {}

export interface Verdict {
  outcome: Outcome;
  written: ChangeSummary | undefined;
}

export interface RunParts {
  inbox: Inbox;
  reporter: StatusReporter;
  questions: Questions;
}

/** The {@link Pass} that the loop hands to a controller, and what the loop reads back from it. */
export class RunningPass<Activities, Memory> implements Pass<Activities, Memory> {
  readonly object: ObjectRef;
  readonly verdicts = new Map<string, Verdict>();
  changes: ChangeSummary = [];
  /** What the runs that it asked have written for it. */
  delegated: ChangeSummary | undefined;
  /** The scope, and the keys that were taken since. */
  wholeScope: Scope;
  /** Set once the controller has said which keys are unfinished. */
  kept: Scope | undefined;

  constructor(
    readonly scope: Scope,
    public memory: Memory | undefined,
    private readonly run: RunParts,
  ) {
    this.object = refOf(run.reporter.status.object);
    this.wholeScope = scope;
  }

  quick(summary: string): LocalActivityInterfaceFor<Activities> {
    this.#begin(summary);
    return quickStep(summary);
  }

  long<Steps = Activities>(summary: string, options?: LongStepOptions): ActivityInterfaceFor<Steps> {
    this.#begin(summary);
    this.run.reporter.store();
    return longStep(summary, options);
  }

  record(changes: ChangeSummary): void {
    this.changes = mergeSummaries(this.changes, changes);
    this.run.reporter.record(changes);
  }

  keep(keys: string[]): void {
    this.kept = mergeScopes(...(this.kept ? [this.kept] : []), { everything: false, keys });
  }

  takeKeys(isUrgent: (key: string) => boolean): string[] {
    const keys = this.run.inbox.takeKeys(isUrgent);
    this.wholeScope = mergeScopes(this.wholeScope, { everything: false, keys });
    return keys;
  }

  setVerdict(key: string, outcome: Outcome, written?: ChangeSummary): void {
    this.verdicts.set(key, { outcome, written });
  }

  async ask(summary: string, target: Target, key?: string): Promise<RunStatus> {
    const cause = `${describeTarget(this.run.reporter.status.object)} asked`;
    const answer = await this.run.questions.ask({ target, cause, key }, () => {
      this.#begin(summary);
      this.run.reporter.store();
      return quickStep<EngineActivities>(summary);
    });
    const written = readSummary(answer.delegated);
    if (written.length > 0) {
      this.delegated = mergeSummaries(this.delegated ?? [], written);
      this.run.reporter.show({ delegated: mergeSummaries(this.run.reporter.status.delegated ?? [], written) });
    }
    return answer;
  }

  async wake(summary: string, requests: WakeRequest[]): Promise<void> {
    if (requests.length === 0) return;
    this.#begin(summary);
    await (requests.length <= 20 ? quickStep : longStep)<EngineActivities>(summary).wakeRuns({ requests });
  }

  #begin(step: string): void {
    const { historyLength, historySize } = workflowInfo();
    if (historyLength > MAX_EVENTS_IN_PASS || historySize > MAX_BYTES_IN_PASS) throw new HistoryFull();
    this.run.reporter.show({ step });
  }
}
