import { retryOnConflict } from '../../../engine/clients/kubernetes/client.js';
import { ApiError, hasStatus } from '../../../engine/clients/kubernetes/errors.js';
import { digestOf } from '../../../engine/rules/digest.js';
import type { Change } from '../../../engine/rules/changes.js';
import { problemOf, reportOf } from '../../../engine/rules/fault.js';
import { writeWar } from '../../../engine/rules/write-war.js';
import { changeOf } from '../rules/changes.js';
import type { Goal } from '../rules/goal.js';
import { dueSteps, isTarget, type NamespacePlan, type Site, type Step } from '../rules/namespace-plan.js';
import { CHILDREN } from '../rules/resources.js';
import type { NamespaceResult } from '../rules/tally.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import type { KubeObject } from '../../../engine/rules/kubernetes/object.js';
import type { FanOutContext } from './context.js';
import { rereadSite } from './sites.js';

/** As External Secrets Operator words them, since people alert on these. */
const FAILURE_PREFIXES: Record<Step['type'] | 'read', string> = {
  read: 'could not get latest namespace',
  protect: 'could not add namespace finalizer',
  release: 'could not remove namespace finalizer',
  create: 'could not create or update ExternalSecret',
  update: 'could not create or update ExternalSecret',
  delete: 'external secret in non matching namespace could not be deleted',
};

/** Carries out namespaces' plans. A namespace's failure is its result, and is never thrown. */
export class NamespaceWriter {
  readonly changes: Change[] = [];

  constructor(
    private readonly context: FanOutContext,
    private readonly goal: Goal,
    private readonly revision: string,
    private readonly decide: (site: Site) => NamespacePlan,
  ) {}

  async converge(plan: NamespacePlan): Promise<NamespaceResult> {
    const { wars } = this.context;
    const key = this.#repairKeyOf(plan);
    if (key === undefined) return this.#carryOut(plan);

    const waitMs = wars.waitBefore(key, Date.now());
    if (waitMs > 0) {
      const problem = writeWar(
        `namespace ${plan.site.name}`,
        'Find that writer in the audit log, and stop it. A GitOps tool may take the child for its own by a label.',
      );
      return { plan, failure: { problem, statusReason: problem.message, waitMs } };
    }
    const result = await this.#carryOut(plan);
    if (!result.failure) wars.noteWritten(key, Date.now());
    return result;
  }

  /** Names writes that a rival could make us repeat. A namespace that is selected and dropped in turn has no rival. */
  #repairKeyOf(plan: NamespacePlan): string | undefined {
    const steps = dueSteps(plan);
    const isFirstServing = steps[0]?.type === 'protect' && steps[1]?.type === 'create';
    if (plan.standing !== 'provisioned' || isFirstServing) return undefined;
    const writes = steps
      .map(changeOf)
      .map(({ action, name, fields }) => [action, name, fields?.map(({ path }) => path)]);
    return digestOf(this.revision, plan.site.namespace?.metadata.uid, writes);
  }

  async #carryOut(first: NamespacePlan): Promise<NamespaceResult> {
    let plan = first;
    let doing: Step['type'] | 'read' = 'read';
    const takeSteps = async (): Promise<void> => {
      for (const step of dueSteps(plan)) {
        doing = step.type;
        const namespace = await this.#take(step);
        this.changes.push(changeOf(step));
        // The finalizer's patch has no version to fail on, so its answer must show that the child is still wanted.
        const site = { ...plan.site, namespace };
        if (step.type === 'protect' && this.goal.kind === 'serve' && !isTarget(this.goal, site)) {
          plan = this.decide(site);
          return takeSteps();
        }
      }
    };
    const attempt = async (isRetry: boolean): Promise<void> => {
      doing = 'read';
      if (isRetry) plan = this.decide(await rereadSite(this.context.kube, this.goal, plan.site));
      else plan = await this.#confirmPruning(plan);
      await takeSteps();
    };

    try {
      try {
        await retryOnConflict(attempt);
      } catch (error) {
        if (!isLostRace(error, doing)) throw error;
        await retryOnConflict(() => attempt(true));
      }
      return { plan };
    } catch (error) {
      const problem = problemOf(reportOf(error));
      const cause = error instanceof ApiError ? error.revealServerMessage() : problem.message;
      return { plan, failure: { problem, statusReason: `${FAILURE_PREFIXES[doing]}: ${cause}` } };
    }
  }

  /** A delete's precondition covers the child, but not the labels that made it unwanted, so those are read again. */
  async #confirmPruning(plan: NamespacePlan): Promise<NamespacePlan> {
    const isPruning = plan.standing === 'unselected' && dueSteps(plan).some(({ type }) => type === 'delete');
    if (this.goal.kind !== 'serve' || !isPruning) return plan;
    return this.decide({ ...plan.site, namespace: await this.context.kube.get(NAMESPACES, { name: plan.site.name }) });
  }

  /** Returns the namespace, if that is what was written. */
  async #take(step: Step): Promise<KubeObject | undefined> {
    const { goal } = this;
    const { kube, incurable } = this.context;
    switch (step.type) {
      case 'protect':
      case 'release':
        return kube.setFinalizer(NAMESPACES, step.namespace, goal.finalizer, step.type === 'protect');
      case 'create':
      case 'update': {
        const stored = await (step.type === 'create'
          ? kube.create(CHILDREN, step.child)
          : kube.replace(CHILDREN, step.child));
        if (goal.kind === 'serve') incurable.noteWritten(goal.template, stored);
        return undefined;
      }
      case 'delete':
        await kube.delete(CHILDREN, step.child);
        return undefined;
    }
  }
}

/** Whether the namespace or the child went away under us. A finalizer's patch is then refused as invalid. */
function isLostRace(error: unknown, doing: Step['type'] | 'read'): boolean {
  if (hasStatus(error, 403, 404) && (error.isObjectMissing || error.isNamespaceTerminating)) return true;
  return hasStatus(error, 422) && (doing === 'protect' || doing === 'release');
}
