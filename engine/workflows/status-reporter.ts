import { setCurrentDetails, setHandler, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';

import type { EngineActivities } from '../activities/activities.js';
import { type ChangeSummary, mergeSummaries } from '../rules/changes.js';
import { renderDetails } from '../rules/details.js';
import { type RunStatus, SEARCH_ATTRIBUTES, STATUS_MEMO } from '../rules/run.js';
import { searchAttributesOf } from '../rules/search-attributes.js';
import { statusQuery } from './messages.js';
import { quickStep } from './steps.js';

/** Shows a run's status: live through the query and the UI's details, and stored in the memo and search attributes. */
export class StatusReporter {
  #status: RunStatus;
  /** The summaries of the latest pass's last few steps. */
  #steps: string[] = [];
  #isSearchable = false;
  #storedState: unknown;
  #storedExplanation: string | undefined;

  constructor(status: RunStatus) {
    this.#status = status;
    setHandler(statusQuery, () => this.#status);
  }

  get status(): RunStatus {
    return this.#status;
  }

  /** Setting an attribute that is not registered would fail the run's tasks for good, so first find out. */
  async open(): Promise<void> {
    const given = workflowInfo().typedSearchAttributes.get({ name: SEARCH_ATTRIBUTES.state, type: 'KEYWORD' });
    this.#storedState = given;
    this.#isSearchable =
      given !== undefined ||
      (await quickStep<EngineActivities>('check for search attributes')
        .hasSearchAttributes()
        .catch(() => false));
    this.#storeState();
  }

  /** Updates the live status, which adds no event to the history. */
  show(update: Partial<RunStatus>): void {
    if (update.step) this.#steps = [...(this.#status.step ? this.#steps.slice(-7) : []), update.step];
    this.#status = { ...this.#status, ...update };
    setCurrentDetails(renderDetails(this.#status, this.#steps));
  }

  /** Adds to what the run has changed, with no event in the history. */
  record(changes: ChangeSummary): void {
    if (changes.length === 0) return;
    this.show({ changes: mergeSummaries(this.#status.changes, changes), lastChange: new Date().toISOString() });
  }

  /** Each upsert is an event and a write to the visibility store, so only a new state or explanation is stored. */
  store(): void {
    const { state, reason, message } = this.#status;
    // A busy object converges over and over, each time with other numbers in its message.
    const explanation = state === 'Converged' ? state : [state, reason, message].join('\n');
    if (explanation !== this.#storedExplanation) this.storeAll();
    this.#storedExplanation = explanation;
  }

  /** Stores the status whole, as a closed run's record. */
  storeAll(): void {
    const { step, nextPass, ...lasting } = this.#status;
    upsertMemo({ [STATUS_MEMO]: lasting });
    this.#storeState();
  }

  #storeState(): void {
    if (!this.#isSearchable || this.#status.state === this.#storedState) return;
    upsertSearchAttributes(searchAttributesOf(this.#status));
    this.#storedState = this.#status.state;
  }
}
