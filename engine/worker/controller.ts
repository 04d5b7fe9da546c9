import type { Registry } from 'prom-client';

import type { Activities } from '../activities/attempt.js';
import type { KubeClient } from '../clients/kubernetes/client.js';
import type { ApiConnection } from '../clients/kubernetes/connection.js';
import type { KubeReader } from '../clients/kubernetes/reader.js';
import type { Problem } from '../rules/fault.js';
import type { HealthReport } from '../rules/health.js';
import type { Target } from '../rules/kubernetes/ref.js';
import type { Resource } from '../rules/kubernetes/resource.js';
import type { ObjectPlan } from '../rules/plan.js';
import type { PassReport } from '../rules/run.js';
import type { WatchContext } from '../watcher/context.js';
import type { CommandDefinition } from './program.js';
import type { Flag, FlagValues, Settings } from './settings.js';

/** What the engine and the command line know of a controller. `--help` loads this, so it imports nothing heavy. */
export interface Controller {
  name: string;
  /** The kinds whose objects have runs. The controller starts once all but the optional ones are installed. */
  kinds: ReconciledKind[];
  /** The other kinds that it reads or writes, in every version that it knows. */
  related: Resource[];
  /** Those of them that `describe` takes. {@link Reconciler.usersOf} says whom such an object concerns. */
  describes?: NamedKind[];
  /** What `describe` advises when a server of the controller's does not answer the user's machine. */
  unreachableFix?: string;
  commands?: CommandDefinition[];
  /** The compiled module that exports one `defineWorkflow` for each kind. Without it, each pass is `applyChildren`. */
  workflows?: URL;
  flags: Flag[];
  /** Values for any flags, from a configuration file that one of its own flags names. */
  readConfigFile?: (settings: Settings) => FlagValues;
  /** Every RBAC right that it needs. */
  rights: { group: string; resources: string[]; verbs: string[]; resourceNames?: string[] }[];
  /** The finalizers that it places, which `evenkeel release` removes. */
  finalizers?: { resource: Resource; isOurs: (finalizer: string) => boolean }[];
  /** Imports the controller's code, and builds it. It must do no other I/O. */
  load: (settings: Settings, metrics: Registry) => Promise<Reconciler>;
}

export interface NamedKind {
  resource: Resource;
  shortNames?: string[];
}

export interface ReconciledKind extends NamedKind {
  /** The controller runs without this kind's CRD, and serves the kind once that is installed. */
  optional?: true;
  /** What `pause` warns of, when pausing one has a consequence that is easy to miss. */
  pauseWarning?: string;
}

export interface Reconciler {
  /** What it watches, and which objects an event wakes. */
  watch: (context: WatchContext, connection: ApiConnection) => void | Promise<void>;
  /** A process with only the worker role calls `watch` too, for work that must not wait for Temporal. */
  watchesInWorker?: true;
  /** The steps of its passes. */
  activities: (kube: KubeClient) => Activities;
  /** Steps that share one rate across all workers, on a task queue of their own. */
  limitedQueues?: (kube: KubeClient) => { name: string; perSecond: number; activities: Activities }[];
  /**
   * What its passes would do now, from the same rules, for every object or `only` one. It writes nothing.
   * The sweep, `plan`, `describe` and shadow mode are all built on this.
   */
  plan: (request: PlanRequest) => AsyncIterable<ObjectPlan>;
  /** What does not work although it may have converged, for `status` and `describe`. It writes nothing. */
  health?: (request: HealthRequest) => Promise<HealthReport>;
  /** The other objects whose runs make this one's writes. `history` and `describe` point to them. Reads only Kubernetes. */
  writersOf?: (target: Target, reader: KubeReader) => Promise<Target[]>;
  /** The objects that read or write this one, which is of a related kind and need not exist. */
  usersOf?: (related: Target, reader: KubeReader) => Promise<Target[]>;
  /** Called on the worker that ran a pass, for metrics of the controller's own. */
  onPass?: (report: PassReport) => void;
  /** Its own checks for `evenkeel doctor`. */
  diagnose?: (reader: KubeReader) => Promise<Check[]>;
}

export interface PlanRequest {
  reader: KubeReader;
  only?: Target;
  /** When `reader` has manifests over it, this is the cluster without them. A manifest must not decide where a stored secret is sent. */
  stored?: KubeReader;
  /** Leave out what `stored` would change too. The caller does so for whatever it can tell apart by itself. */
  relative?: boolean;
  withEffects?: boolean;
  /** The plan must use only the reader, and call no other server. */
  offline?: boolean;
  /** The sweep is asking, so a doubt may be settled by waking a run instead of by a costly call. */
  sweep?: boolean;
}

export interface HealthRequest {
  reader: KubeReader;
  only?: Target;
  /** Limits namespaced kinds to this namespace. */
  namespace?: string;
}

export interface Check extends Pick<Problem, 'message' | 'fix'> {
  name: string;
  result: 'ok' | 'warning' | 'failed' | 'unknown';
}
