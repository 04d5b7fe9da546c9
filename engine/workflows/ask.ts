import { condition, setHandler, uuid4, workflowInfo } from '@temporalio/workflow';

import type { EngineActivities } from '../activities/activities.js';
import type { RunStatus } from '../rules/run.js';
import type { Target } from '../rules/kubernetes/ref.js';
import { answerSignal } from './messages.js';

/** The run that was asked may have been terminated, taking the request with it. */
const ASK_AGAIN_MS = 10_000;

export interface Question {
  target: Target;
  cause: string;
  key?: string;
}

/**
 * The asking side of "ask and wait". It is built on signals, because Temporal allows a run only ten updates in
 * flight, and a gateway may have hundreds of Ingresses waiting on it.
 */
export class Questions {
  readonly #answers = new Map<string, RunStatus | undefined>();

  constructor() {
    setHandler(answerSignal, (answer) => {
      if (answer && this.#answers.has(answer.requestId)) this.#answers.set(answer.requestId, answer.status);
    });
  }

  /** @param step Called for each sending of the question. */
  async ask({ target, cause, key }: Question, step: () => Pick<EngineActivities, 'wakeRuns'>): Promise<RunStatus> {
    const asker = { workflowId: workflowInfo().workflowId, requestId: uuid4(), key };
    const request = { target, causes: [cause], scope: key === undefined ? undefined : [key], asker };
    this.#answers.set(asker.requestId, undefined);
    try {
      for (;;) {
        await step().wakeRuns({ requests: [request] });
        const isAnswered = (): boolean => this.#answers.get(asker.requestId) !== undefined;
        await condition(isAnswered, ASK_AGAIN_MS, { summary: 'wait for the answer' });
        const answer = this.#answers.get(asker.requestId);
        if (answer) return answer;
      }
    } finally {
      this.#answers.delete(asker.requestId);
    }
  }
}
