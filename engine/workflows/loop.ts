import { condition, continueAsNew, isCancellation, patched, setHandler, workflowInfo } from '@temporalio/workflow';

import { backoff } from '../../util/backoff.js';
import type { EngineActivities } from '../activities/activities.js';
import { type Outcome, outcomeOfFault } from '../rules/outcome.js';
import { type Asker, RECONCILING, type RunStatus } from '../rules/run.js';
import { asksForPass, mergeCauses, mergeScopes, readWake, type Scope } from '../rules/wake.js';
import { Questions } from './ask.js';
import { Inbox, type Requests } from './inbox.js';
import { sinks, wakeSignal } from './messages.js';
import type { WorkflowDefinition } from './pass.js';
import { HistoryFull, RunningPass, type RunParts, type Verdict } from './running-pass.js';
import { StatusReporter } from './status-reporter.js';
import { faultOfStep, quickStep } from './steps.js';

/** A worker that has lost the run from its cache replays all of it, so histories are kept short. */
const EVENTS_PER_RUN = 1000;

/**
 * A run that did something stays open this long. A busy object then needs no new run for each change. It also
 * commits the local activities' record first: a signal that met the closing task would discard that task whole.
 */
const LINGER_MS = 1000;

const WAIT_MS = 15_000;
/** A blocked or paused run looks again this often, in case the event that freed it was missed. */
const RECHECK_MS = 600_000;

/** What a run hands to its successor. */
export interface Carried<Memory> {
  status: RunStatus;
  mail?: Requests;
  unfinished?: Scope;
  failures: number;
  memory?: Memory;
}

/**
 * Runs passes over one object until one converges with no wake waiting.
 *
 * No wake is lost: the inbox is emptied before a pass reads anything, and nothing is awaited between the last
 * look at it and closing or continuing as new.
 */
export class Loop<Activities, Memory> {
  readonly #run: RunParts;
  /** What the last pass left undone. It joins the next one's scope. */
  #unfinished: Scope | undefined;
  #failures: number;
  #memory: Memory | undefined;
  /** Signals that lead to no pass fill the history too, so a wait ends once they have. */
  #isFlooded = false;

  constructor(
    private readonly definition: WorkflowDefinition<Activities, Memory>,
    { status, mail, unfinished, failures, memory }: Carried<Memory>,
  ) {
    this.#run = { inbox: new Inbox(mail), reporter: new StatusReporter(status), questions: new Questions() };
    this.#unfinished = unfinished;
    this.#failures = failures;
    this.#memory = memory;
    setHandler(wakeSignal, (wake) => {
      const { state } = this.#run.reporter.status;
      const isTroubled = state !== 'Converged' && state !== 'Reconciling';
      if (!isTroubled || readWake(wake).only !== 'ifUntroubled') this.#run.inbox.receive(wake);
      this.#isFlooded ||= isHistoryLong() && patched('continue-as-new-while-waiting');
    });
  }

  async run(): Promise<RunStatus> {
    const { inbox, reporter } = this.#run;
    await reporter.open();
    // A signal sent with the start has been handled once the first condition is checked.
    await condition(() => true);
    if (!inbox.mail && !this.#unfinished) inbox.receive({ causes: ['started by hand'] });

    for (;;) {
      await this.#wait(await this.#pass());
      if (reporter.status.state === 'Converged' && !inbox.mail) break;
      if (isHistoryLong()) return this.#continueAsNew();
    }
    reporter.storeAll();
    return reporter.status;
  }

  /** Waits for a wake. An unconverged run records writes that were made elsewhere, and starts no pass for them. */
  async #wait(waitMs: number): Promise<void> {
    const { inbox, reporter } = this.#run;
    const isConverged = reporter.status.state === 'Converged';
    const summary = isConverged ? 'linger for another change' : 'wait for the next pass';
    const until = Date.now() + waitMs;
    for (let leftMs = waitMs; leftMs > 0; leftMs = until - Date.now()) {
      if (!inbox.mail) await condition(() => inbox.mail !== undefined || this.#isFlooded, leftMs, { summary });
      const work = inbox.mail?.work;
      if (isConverged || !work || asksForPass(work) || this.#isFlooded) return;
      inbox.take();
      const changes = work.changes ?? [];
      const { controller, causes } = reporter.status;
      reporter.show({ causes: mergeCauses(causes, work.causes) });
      reporter.record(changes);
      reporter.storeAll();
      sinks.passes.recorded({ controller, changes });
    }
  }

  /** Returns how long to wait for a wake before going on. */
  async #pass(): Promise<number> {
    const { inbox, reporter } = this.#run;
    const startedAt = Date.now();
    const mail = inbox.take();
    const scopes = [mail?.work, this.#unfinished].filter((scope) => scope !== undefined);
    const pass = new RunningPass<Activities, Memory>(mergeScopes(...scopes), this.#memory, this.#run);
    this.#showStart(mail, startedAt);
    pass.record(mail?.work.changes ?? []);

    let outcome: Outcome;
    try {
      outcome = await this.definition.pass(pass);
    } catch (error) {
      if (isCancellation(error)) throw error;
      pass.kept = undefined;
      if (error instanceof HistoryFull) {
        this.#unfinished = pass.wholeScope;
        this.#memory = pass.memory;
        if (mail) inbox.putBack({ ...mail, work: { ...mail.work, changes: undefined } });
        return this.#continueAsNew();
      }
      outcome = outcomeOfFault(faultOfStep(error));
    }

    this.#unfinished = outcome.state === 'Converged' ? undefined : (pass.kept ?? pass.wholeScope);
    this.#memory = pass.memory;
    this.#failures = outcome.state === 'Retrying' ? this.#failures + 1 : 0;
    const waitMs = this.#waitAfter(outcome);
    reporter.show({
      ...explanationOf(outcome),
      passes: reporter.status.passes + 1,
      lastPass: new Date().toISOString(),
      step: undefined,
      nextPass: outcome.state === 'Converged' ? undefined : new Date(Date.now() + waitMs).toISOString(),
    });
    // A run that closes at once stores its status as it does.
    if (waitMs > 0) reporter.store();

    const status = { ...reporter.status, changes: pass.changes, delegated: pass.delegated };
    sinks.passes.finished({ status, durationMs: Date.now() - startedAt });
    await answer(mail?.askers ?? [], status, pass.verdicts);
    inbox.finishServing();
    return waitMs;
  }

  #showStart(mail: Requests | undefined, now: number): void {
    const { reporter } = this.#run;
    const { state, passes, causes } = reporter.status;
    const isFresh = state === 'Converged' || passes === 0;
    const since = Math.max(0, Math.min(mail?.work.at ?? now, now));
    reporter.show({
      ...(isFresh && { ...RECONCILING, since: new Date(since).toISOString() }),
      causes: mergeCauses(causes, mail?.work.causes ?? []),
      nextPass: undefined,
    });
  }

  #waitAfter({ state, retryAfterMs }: Outcome): number {
    const asked = retryAfterMs === undefined ? undefined : Math.max(1, Math.ceil(retryAfterMs));
    const { changes, passes } = this.#run.reporter.status;
    switch (state) {
      case 'Converged':
        return changes.length > 0 || passes > 0 ? LINGER_MS : 0;
      case 'Retrying':
        return asked ?? backoff(this.#failures);
      case 'Waiting':
        return asked ?? WAIT_MS;
      case 'Blocked':
      case 'Paused':
        return Math.min(asked ?? RECHECK_MS, RECHECK_MS);
    }
  }

  #continueAsNew(): Promise<never> {
    const { inbox, reporter } = this.#run;
    reporter.storeAll();
    const { kind, ...object } = reporter.status.object;
    const carried: Carried<Memory> = {
      // This run's changes are on its own record.
      status: {
        ...reporter.status,
        changes: [],
        lastChange: undefined,
        delegated: undefined,
        causes: reporter.status.state === 'Converged' ? [] : reporter.status.causes,
      },
      mail: inbox.mail,
      unfinished: this.#unfinished,
      failures: this.#failures,
      memory: this.#memory,
    };
    return continueAsNew({ ...object, carried });
  }
}

function isHistoryLong(): boolean {
  return workflowInfo().historyLength > EVENTS_PER_RUN || workflowInfo().continueAsNewSuggested;
}

async function answer(askers: Asker[], status: RunStatus, verdicts: Map<string, Verdict>): Promise<void> {
  if (askers.length === 0) return;
  const answers = askers.map(({ workflowId, requestId, key }) => {
    const verdict = key === undefined ? undefined : verdicts.get(key);
    const own = verdict && { ...explanationOf(verdict.outcome), delegated: verdict.written };
    return { workflowId, requestId, status: { ...status, ...own } };
  });
  try {
    await quickStep<EngineActivities>(`answer ${askers.length} waiting`).answerRuns({ answers });
  } catch (error) {
    // An asker that gets no answer asks again.
    if (isCancellation(error)) throw error;
  }
}

function explanationOf({ state, reason, message, fix }: Outcome): Partial<RunStatus> {
  return { state, reason, message, fix };
}
