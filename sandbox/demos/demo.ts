import type { Manifest } from '../admin-client.js';
import type { Stack } from '../stack.js';

/** What one controller adds to `evenkeel sandbox`. */
export interface Demo {
  /** The controller's name. */
  name: string;
  /** Folders under `sandbox/crds`. */
  crds: readonly string[];
  /** Starts any stand-ins. The cluster is up by then, and Evenkeel is not. */
  start(stack: Stack): RunningDemo | Promise<RunningDemo>;
}

export interface RunningDemo {
  /** Added to `evenkeel run`. */
  args?: readonly string[];
  /** Added to the environment of every `evenkeel` command. */
  env?: Record<string, string>;
  /** Applied in order once Evenkeel is ready. A function may apply them itself, to link one object to another's UID. */
  examples: readonly Manifest[] | (() => Promise<void>);
  /** Polled. Says in a few words what has converged, or throws the reason why it has not. */
  check(): Promise<string>;
  hints(tools: Tools): Hint[];
  /** Stops the stand-ins. */
  stop?(): Promise<void>;
}

/** Shell words that run each program against this sandbox, whatever the user's `PATH` and kubeconfig. */
export interface Tools {
  kubectl: string;
  temporal: string;
  evenkeel: string;
}

/** Something to try. The commands must work when pasted into another terminal. */
export interface Hint {
  title: string;
  commands: readonly string[];
}
