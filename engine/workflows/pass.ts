import type { ActivityInterfaceFor, ActivityOptions, LocalActivityInterfaceFor } from '@temporalio/workflow';

import type { ChangeSummary } from '../rules/changes.js';
import type { ObjectRef, Target } from '../rules/kubernetes/ref.js';
import type { Outcome } from '../rules/outcome.js';
import type { RunStatus } from '../rules/run.js';
import type { Scope, WakeRequest } from '../rules/wake.js';

export interface LongStepOptions extends Pick<
  ActivityOptions,
  'retry' | 'startToCloseTimeout' | 'scheduleToCloseTimeout'
> {
  /** One of the controller's rate-limited queues. */
  queue?: string;
}

/**
 * One attempt to converge one object. `Activities` is the type of the controller's activities.
 *
 * A step that still fails after a few quick attempts throws. Let it: the loop ends the pass as retrying, or as
 * blocked for a lasting Fault, and the next pass has the same scope.
 */
export interface Pass<Activities, Memory = never> {
  readonly object: ObjectRef;
  readonly scope: Scope;
  /** A little plain data that the run's next pass gets. It goes with the run, so nothing may depend on it for safety. */
  memory: Memory | undefined;

  /** A step of a second or so, run as a local activity. It delays signals while it runs. */
  quick(summary: string): LocalActivityInterfaceFor<Activities>;
  /** Any other step. It has 2 minutes, and a dead worker is noticed in 10 s. */
  long<Steps = Activities>(summary: string, options?: LongStepOptions): ActivityInterfaceFor<Steps>;

  /** Adds to what the run shows as changed. */
  record(changes: ChangeSummary): void;
  /** If the pass does not converge, only these keys stay in scope, instead of all it had. May be called repeatedly. */
  keep(keys: string[]): void;
  /** Moves matching keys that were signalled since the pass began into it, so that they need not wait for its end. */
  takeKeys(isUrgent: (key: string) => boolean): string[];
  /** What those who asked about `key` are told, instead of the outcome of the whole pass, and what was written for it. */
  setVerdict(key: string, verdict: Outcome, written?: ChangeSummary): void;

  /** Wakes another object's run, and waits for the outcome of a pass there that began after this call. */
  ask(summary: string, target: Target, key?: string): Promise<RunStatus>;
  /** Wakes other objects' runs, and does not wait for them. */
  wake(summary: string, requests: WakeRequest[]): Promise<void>;
}

export interface WorkflowDefinition<Activities, Memory> {
  /** The controller's name. For a sweep, which serves any, the object's name is used. */
  controller?: string;
  kind: string;
  namespaced: boolean;
  pass: (pass: Pass<Activities, Memory>) => Promise<Outcome>;
}
