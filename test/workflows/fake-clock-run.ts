import { vi } from 'vitest';

// A stand-in for the few calls of Temporal's workflow SDK that the loop makes, on Vitest's fake clock. It keeps no
// history, so it proves when things happen and nothing about replay.

type Steps = Record<string, (input: never) => unknown>;

class ContinuedAsNew extends Error {
  constructor(readonly input: unknown) {
    super('the run continued as new');
  }
}

const handlers = new Map<string, (input?: unknown) => unknown>();
const waiting = new Set<() => void>();
let info: Record<string, unknown> = {};
let steps: Steps = {};

const stepProxy = () => new Proxy({}, { get: (_, name: string) => async (input: never) => steps[name]?.(input) });

/** Lay these over the real module. */
export const SDK = {
  condition: (holds: () => boolean, timeoutMs?: number) =>
    new Promise<boolean>((resolve) => {
      const finish = (result: boolean) => {
        clearTimeout(timer);
        waiting.delete(check);
        resolve(result);
      };
      const check = () => void (holds() && finish(true));
      const timer = timeoutMs === undefined ? undefined : setTimeout(() => finish(false), timeoutMs);
      waiting.add(check);
      check();
    }),
  sleep: (ms: number) => new Promise((resolve) => setTimeout(resolve, ms)),
  continueAsNew: (input: unknown) => Promise.reject(new ContinuedAsNew(input)),
  setHandler: ({ name }: { name: string }, handler: () => unknown) => void handlers.set(name, handler),
  workflowInfo: () => info,
  patched: () => true,
  uuid4: () => crypto.randomUUID(),
  proxyActivities: stepProxy,
  proxyLocalActivities: stepProxy,
  proxySinks: () => new Proxy({}, { get: stepProxy }),
  setCurrentDetails: () => undefined,
  upsertMemo: () => undefined,
  upsertSearchAttributes: () => undefined,
};

/** Starts a workflow at second 0 of a fake clock, and follows it when it continues as new. One runs at a time. */
export function startRun(workflow: (input: never) => Promise<unknown>, workflowId: string, given: Steps = {}) {
  vi.useFakeTimers({ now: 0 });
  handlers.clear();
  waiting.clear();
  steps = given;
  info = { workflowId, historyLength: 0, historySize: 0, typedSearchAttributes: { get: () => undefined } };

  const run = {
    /** The second at which it closed. */
    closedAt: undefined as number | undefined,
    continuations: 0,
    advance: (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000),
    signal(name: string, input?: unknown) {
      handlers.get(name)(input);
      for (const check of [...waiting]) check();
    },
    query: (name: string) => handlers.get(name)(),
    setHistoryLength: (historyLength: number) => void Object.assign(info, { historyLength }),
  };
  const follow = (input: unknown): Promise<unknown> =>
    workflow(input as never).then(
      () => (run.closedAt = Date.now() / 1000),
      (error) => {
        if (!(error instanceof ContinuedAsNew)) throw error;
        run.continuations++;
        Object.assign(info, { historyLength: 0, attempt: 1, continuedFromExecutionRunId: 'earlier' });
        return follow(error.input);
      },
    );
  void follow({ name: 'one' });
  return run;
}
