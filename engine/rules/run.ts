import { isObject } from '../../util/json.js';
import { accepted, type Parsed, refused } from '../../util/parsed.js';
import { type ChangeSummary, mergeSummaries } from './changes.js';
import type { Problem } from './fault.js';
import { isDnsLabel } from './kubernetes/names.js';
import { keyOf, type ObjectRef, type Target } from './kubernetes/ref.js';
import type { Outcome } from './outcome.js';
import type { Wake } from './wake.js';

// The public names of a run, shared by the workflows and by everything that talks to them.

export const WAKE_SIGNAL = 'wake';
export const ANSWER_SIGNAL = 'answer';
export const STATUS_QUERY = 'status';
/** The memo field that holds a run's {@link RunStatus}, so that it can be listed without a worker. */
export const STATUS_MEMO = 'status';

/** A sweep is run like an object of this kind, named after its controller. */
export const SWEEP_KIND = 'Sweep';

/** All are of type Keyword. */
export const SEARCH_ATTRIBUTES = {
  controller: 'EvenkeelController',
  kind: 'EvenkeelKind',
  namespace: 'EvenkeelNamespace',
  name: 'EvenkeelName',
  state: 'EvenkeelState',
} as const;

export type RunState = Outcome['state'] | 'Reconciling';

export const RECONCILING = { state: 'Reconciling', reason: 'Reconciling', message: 'a pass is under way' } as const;

/** A run's result, its answer to the `status` query, and its answer to whoever asked it for a pass. */
export interface RunStatus extends Problem {
  controller: string;
  object: Target;
  state: RunState;
  /** When the object last stopped being converged, in RFC 3339. */
  since: string;
  causes: string[];
  changes: ChangeSummary;
  /** When the latest of `changes` was recorded, in RFC 3339. */
  lastChange?: string;
  /** What another run wrote for this object when asked to. That run has it among its own `changes`. */
  delegated?: ChangeSummary;
  passes: number;
  /** When the latest pass ended, in RFC 3339. */
  lastPass?: string;
  /** The step under way. */
  step?: string;
  /** When the next pass starts unless a wake comes first, in RFC 3339. */
  nextPass?: string;
}

/** The status of a run before its first pass has ended. */
export function startingStatus(controller: string, object: Target, causes: string[], now: number): RunStatus {
  return { controller, object, ...RECONCILING, since: new Date(now).toISOString(), causes, changes: [], passes: 0 };
}

/** Everything that a run has had written, by itself or by another. */
export function allChangesOf({ changes, delegated = [] }: Pick<RunStatus, 'changes' | 'delegated'>): ChangeSummary {
  return mergeSummaries(changes, delegated);
}

/** A run that waits for the outcome of a pass that begins after its wake. */
export interface Asker {
  workflowId: string;
  requestId: string;
  /** Asks for the verdict on this key of the scope, if the pass gives one. */
  key?: string;
}

export interface WakeSignal extends Wake {
  asker?: Asker;
}

export interface AnswerSignal {
  requestId: string;
  status: RunStatus;
}

/** What a worker is told after each pass, for its log and metrics. */
export interface PassReport {
  /** Its `changes` are those of this pass alone. */
  status: RunStatus;
  durationMs: number;
}

export function workflowTypeOf(kind: string): string {
  return kind === SWEEP_KIND ? 'sweep' : `reconcile${kind}`;
}

/** Temporal's sample SQL schema holds no longer ID. Kubernetes names are ASCII, so a character is a byte. */
const MAX_ID_LENGTH = 255;

export function workflowIdOf(target: Target): string {
  const id = `${target.kind.toLowerCase()}/${keyOf(target)}`;
  if (id.length <= MAX_ID_LENGTH) return id;
  // No name holds a tilde, so a shortened ID is never another object's plain one.
  const suffix = `~${fnv1a64(id)}`;
  return id.slice(0, MAX_ID_LENGTH - suffix.length) + suffix;
}

/** Reads a workflow's input, which a person may have typed. */
export function parseRunInput(input: unknown, namespaced: boolean): Parsed<ObjectRef> {
  const shape = namespaced ? '{"namespace": "<namespace>", "name": "<name>"}' : '{"name": "<name>"}';
  const refuse = (cause: string): Parsed<never> => refused(`${cause}: the input must look like ${shape}`);

  if (!isObject(input)) return refuse('not a JSON object');
  const { name, namespace } = input;
  if (typeof name !== 'string') return refuse('"name" is missing or not a string');
  // Wider than the API server's rule: a run may be named after what an object left behind.
  if (!/^[\w.-]{1,253}$/.test(name)) return refuse('"name" is not a Kubernetes object name');
  if (!namespaced) return namespace ? refuse('this kind has no "namespace"') : accepted({ name });
  if (typeof namespace !== 'string') return refuse('"namespace" is missing or not a string');
  return isDnsLabel(namespace) ? accepted({ name, namespace }) : refuse('"namespace" is not a namespace name');
}

/** Workflow code has no `node:crypto`. Only names within one namespace could collide. */
function fnv1a64(text: string): string {
  let hash = BigInt('0xcbf29ce484222325');
  for (let index = 0; index < text.length; index++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(index))) * BigInt('0x100000001b3'));
  }
  return hash.toString(16).padStart(16, '0');
}
