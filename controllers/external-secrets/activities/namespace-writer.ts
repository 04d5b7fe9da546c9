import { type KubeObject, NAMESPACES } from 'evenkeel';
import { ApiError, type Change, hasStatus, problemOf, reportOf, retryOnConflict, writeWar } from 'evenkeel/engine';

import { digestOf } from '../../../util/digest.js';
import { changeOf } from '../rules/changes.js';
import type { DesiredState } from '../rules/desired-state.js';
import { dueWrites, isSelected, type NamespacePlan, type NamespaceState, type Write } from '../rules/namespace-plan.js';
import { CHILDREN } from '../rules/resources.js';
import type { NamespaceResult } from '../rules/unfinished.js';
import type { FanOutContext } from './context.js';
import { rereadState } from './read.js';

type Operation = Write['type'] | 'read';

/** People alert on these texts, so they are External Secrets Operator's own. */
const FAILURE_PREFIXES: Record<Operation, string> = {
  read: 'could not get latest namespace',
  addFinalizer: 'could not add namespace finalizer',
  removeFinalizer: 'could not remove namespace finalizer',
  create: 'could not create or update ExternalSecret',
  update: 'could not create or update ExternalSecret',
  delete: 'external secret in non matching namespace could not be deleted',
};

/** Applies the plans of one batch. It returns a namespace's failure as that namespace's result, and never throws. */
export class NamespaceWriter {
  readonly changes: Change[] = [];

  constructor(
    private readonly context: FanOutContext,
    private readonly desired: DesiredState,
    private readonly revision: string,
    private readonly decide: (state: NamespaceState) => NamespacePlan,
  ) {}

  async apply(plan: NamespacePlan): Promise<NamespaceResult> {
    const { wars } = this.context;
    const key = this.#writeWarKeyOf(plan);
    if (key === undefined) return this.#applyWithRetries(plan);

    const waitMs = wars.waitBefore(key, Date.now());
    if (waitMs > 0) {
      const problem = writeWar(
        `namespace ${plan.state.name}`,
        'Find that writer in the audit log, and stop it. A GitOps tool may take the child for its own by a label.',
      );
      return { plan, failure: { problem, statusReason: problem.message, waitMs } };
    }
    const result = await this.#applyWithRetries(plan);
    if (!result.failure) wars.noteWritten(key, Date.now());
    return result;
  }

  /**
   * Identifies writes that another controller could make us repeat. Provisioning and pruning a namespace have no key,
   * because they repeat only when its labels change.
   */
  #writeWarKeyOf(plan: NamespacePlan): string | undefined {
    const writes = dueWrites(plan);
    const isNewlySelected = writes[0]?.type === 'addFinalizer' && writes[1]?.type === 'create';
    if (plan.result !== 'provisioned' || isNewlySelected) return undefined;
    const changes = writes
      .map(changeOf)
      .map(({ action, name, fields }) => [action, name, fields?.map(({ path }) => path)]);
    return digestOf(this.revision, plan.state.namespace?.metadata.uid, changes);
  }

  async #applyWithRetries(first: NamespacePlan): Promise<NamespaceResult> {
    let plan = first;
    let operation: Operation = 'read';
    const makeWrites = async (): Promise<void> => {
      for (const write of dueWrites(plan)) {
        operation = write.type;
        const namespace = await this.#send(write);
        this.changes.push(changeOf(write));
        if (write.type !== 'addFinalizer' || this.desired.type !== 'provision') continue;
        // That patch has no resourceVersion to fail on, so its answer has to show that the namespace is still selected.
        const state = { ...plan.state, namespace };
        if (!isSelected(this.desired, state)) {
          plan = this.decide(state);
          return makeWrites();
        }
      }
    };
    const attempt = async (isRetry: boolean): Promise<void> => {
      operation = 'read';
      if (isRetry) plan = this.decide(await rereadState(this.context.kube, this.desired, plan.state));
      else plan = await this.#confirmPruning(plan);
      await makeWrites();
    };

    try {
      try {
        await retryOnConflict(attempt);
      } catch (error) {
        if (!wasDeletedMeanwhile(error, operation)) throw error;
        await retryOnConflict(() => attempt(true));
      }
      return { plan };
    } catch (error) {
      const problem = problemOf(reportOf(error));
      const cause = error instanceof ApiError ? error.revealServerMessage() : problem.message;
      return { plan, failure: { problem, statusReason: `${FAILURE_PREFIXES[operation]}: ${cause}` } };
    }
  }

  /** A delete's precondition covers the child, but not the labels that made it unwanted, so we read those again. */
  async #confirmPruning(plan: NamespacePlan): Promise<NamespacePlan> {
    const isPruning = plan.result === 'unselected' && dueWrites(plan).some(({ type }) => type === 'delete');
    if (this.desired.type !== 'provision' || !isPruning) return plan;
    const namespace = await this.context.kube.get(NAMESPACES, { name: plan.state.name });
    return this.decide({ ...plan.state, namespace });
  }

  /** Returns the namespace, if that is what it wrote. */
  async #send(write: Write): Promise<KubeObject | undefined> {
    const { desired } = this;
    const { kube, mutations } = this.context;
    switch (write.type) {
      case 'addFinalizer':
      case 'removeFinalizer':
        return kube.setFinalizer(NAMESPACES, write.namespace, desired.finalizer, write.type === 'addFinalizer');
      case 'create':
      case 'update': {
        const stored = await (write.type === 'create'
          ? kube.create(CHILDREN, write.child)
          : kube.replace(CHILDREN, write.child));
        if (desired.type === 'provision') mutations.noteWritten(desired.template, stored);
        return undefined;
      }
      case 'delete':
        await kube.delete(CHILDREN, write.child);
        return undefined;
    }
  }
}

/** Tells whether the namespace or the child went away since we read it. The server then calls a finalizer's patch invalid. */
function wasDeletedMeanwhile(error: unknown, operation: Operation): boolean {
  if (hasStatus(error, 403, 404) && (error.isObjectMissing || error.isNamespaceTerminating)) return true;
  return hasStatus(error, 422) && (operation === 'addFinalizer' || operation === 'removeFinalizer');
}
