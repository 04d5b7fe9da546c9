import type { Lookup } from '../clients/client.js';
import { type KubeClient, retryOnConflict } from '../../../engine/clients/kubernetes/client.js';
import { ApiError, hasStatus } from '../../../engine/clients/kubernetes/errors.js';
import { changeOf } from '../rules/changes.js';
import { credentialWarning } from '../rules/file.js';
import { formatIdentityId } from '../rules/resource-id.js';
import { type Pool, POOLS } from '../rules/resources.js';
import { decideSecret, type SecretInputs, secretRefOf, type SecretWrite, storedClientId } from '../rules/secret.js';
import { digestOf } from '../../../engine/rules/digest.js';
import { type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import { type Problem, reportOf } from '../../../engine/rules/fault.js';
import { blocked, converged, notFound, type Outcome, retrying } from '../../../engine/rules/outcome.js';
import { writeWar, WriteWars } from '../../../engine/rules/write-war.js';
import { type Secret, SECRETS } from '../../../engine/rules/kubernetes/core.js';
import { keyOf, type ObjectRef } from '../../../engine/rules/kubernetes/ref.js';
import { recordEvent } from '../../../engine/activities/events.js';
import type { ClientIds } from './client-ids.js';
import { type AzureJsonOptions, examine, type Job, type Sources } from './examine.js';
import { type Getter, sharingReads } from './shared-reads.js';

// CAPZ's own names, which alerts may match on.
const COMPONENT = 'azurejsonmachinepool-reconciler';
const WRITE_FAILED = 'Error reconciling cloud provider secret for AzureMachinePool';

/** Azure's passing troubles show in the run, and are no news about the pool. */
const NO_EVENT = new Set(['AzureThrottled', 'AzureUnavailable']);

const WRITE_WAR_FIXES = {
  shared: 'Run "evenkeel plan" to see what differs. If the writer is CAPZ, run with --azure-secret-mode takeover.',
  takeover: "Find that writer in the Secret's metadata.managedFields, and stop it.",
};

/** What Azure said of an identity. A client ID is a public name, not a secret. */
export interface Answer {
  resourceId: string;
  clientId: string;
}

interface Done {
  outcome: Outcome;
}

interface WriteNext {
  write: SecretWrite['action'];
  answer?: Answer;
}

interface Written extends Done {
  changes?: ChangeSummary;
  /** The file named another client ID before. */
  replacedClientId?: boolean;
}

/** Gives the client ID for a pool's file, or nothing if Azure has yet to be asked. */
export type FindClientId = (lookup: Lookup, existing: Secret | undefined) => Promise<string> | string | undefined;

export interface AzureJsonActivities {
  inspectAzurePool: (input: { pool: ObjectRef }) => Promise<Done | WriteNext | { lookUp: string }>;
  lookUpAzureIdentity: (input: { pool: ObjectRef }) => Promise<Done | WriteNext>;
  writeAzureJson: (input: { pool: ObjectRef; answer?: Answer }) => Promise<Written>;
}

/** The steps of a pool's pass. Each reads the cluster for itself, since what it reads may not pass through history. */
export class AzureJsonSteps implements AzureJsonActivities {
  readonly #reader: Getter;
  readonly #wars = new WriteWars();

  constructor(
    private readonly kube: KubeClient,
    private readonly clientIds: ClientIds,
    private readonly options: AzureJsonOptions,
  ) {
    this.#reader = sharingReads(kube);
  }

  inspectAzurePool: AzureJsonActivities['inspectAzurePool'] = async ({ pool }) => {
    const job = await this.#read(pool);
    if ('outcome' in job) return job;
    if (!job.lookup) return this.#next(job);
    const clientId = this.clientIds.recent(job.lookup, job.inputs.existing);
    return clientId === undefined ? { lookUp: job.lookup.id.name } : this.#next(job, clientId);
  };

  lookUpAzureIdentity: AzureJsonActivities['lookUpAzureIdentity'] = async ({ pool }) => {
    const job = await this.#read(pool);
    if ('outcome' in job) return job;
    try {
      return await this.#next(job, job.lookup && (await this.clientIds.lookUp(job.lookup, job.inputs.existing)));
    } catch (error) {
      const report = reportOf(error);
      if (!NO_EVENT.has(report.reason)) await this.#warn(job.inputs.pool, report);
      throw error;
    }
  };

  writeAzureJson: AzureJsonActivities['writeAzureJson'] = ({ pool, answer }) =>
    retryOnConflict(async () => {
      const job = await this.#read(pool);
      if ('outcome' in job) return job;
      if ((job.lookup && formatIdentityId(job.lookup.id)) !== answer?.resourceId) {
        return { outcome: retrying({ reason: 'PoolChanged', message: "the pool's identity changed during the pass" }) };
      }
      return this.#carryOut(job, answer?.clientId);
    });

  /** A pool's whole pass in one go, for a batch. Only the first attempt uses what the batch has read. */
  converge(pool: ObjectRef, ahead: Getter, findClientId: FindClientId): Promise<Written | { unanswered: Lookup }> {
    return retryOnConflict(async (isRetry) => {
      const job = await this.#read(pool, isRetry ? this.#reader : ahead);
      if ('outcome' in job) return job;
      if (!job.lookup) return this.#carryOut(job);
      const clientId = await findClientId(job.lookup, job.inputs.existing);
      return clientId === undefined ? { unanswered: job.lookup } : this.#carryOut(job, clientId);
    });
  }

  async #carryOut({ inputs, sources }: Job & { sources: Sources }, clientId?: string): Promise<Written> {
    const decision = decideSecret(inputs, clientId);
    if (decision.action === 'none') return this.#settle(inputs.pool, decision.obstacle);

    const before = storedClientId(inputs.existing);
    const written = await this.#writeUnlessAtWar(inputs, decision, sources);
    const replacedClientId = written.changes && before && clientId && before !== clientId;
    return replacedClientId ? { ...written, replacedClientId } : written;
  }

  async #read(ref: ObjectRef, reader = this.#reader): Promise<(Job & { sources: Sources }) | Done> {
    // The Secret is read first, so that a write's precondition is older than everything that the file is made from.
    const existing = await reader.get(SECRETS, secretRefOf(ref));
    const pool = await reader.get(POOLS, ref);
    if (!pool) return { outcome: notFound(POOLS.kind) };
    const finding = await examine(reader, { pool, existing }, this.options);
    if (finding.pause) return { outcome: finding.pause };
    if ('idle' in finding) return { outcome: finding.idle };
    if ('job' in finding) return { ...finding.job, sources: finding.sources };
    await this.#warn(pool, finding.refusal.report);
    throw finding.refusal;
  }

  async #next({ inputs, lookup }: Job, clientId?: string): Promise<Done | WriteNext> {
    const decision = decideSecret(inputs, clientId);
    if (decision.action === 'none') return this.#settle(inputs.pool, decision.obstacle);
    const answer = lookup && clientId !== undefined ? { resourceId: formatIdentityId(lookup.id), clientId } : undefined;
    return { write: decision.action, answer };
  }

  async #settle(pool: Pool, obstacle: Problem | undefined): Promise<Done> {
    if (!obstacle) return { outcome: upToDate(pool) };
    await this.#warn(pool, obstacle);
    return { outcome: blocked(obstacle) };
  }

  async #writeUnlessAtWar(inputs: SecretInputs, write: SecretWrite, sources: Sources): Promise<Written> {
    const { pool, existing } = inputs;
    // An input that is edited back and forth also repeats a write, but with new revisions.
    const key = digestOf(pool.metadata.uid, pool.metadata.generation, [...sources], write.secret.data);
    const waitMs = existing ? this.#wars.waitBefore(key, Date.now()) : 0;
    if (existing && waitMs > 0) {
      const problem = writeWar(`Secret ${keyOf(existing.metadata)}`, WRITE_WAR_FIXES[inputs.mode]);
      await this.#warn(pool, problem);
      return { outcome: blocked(problem, waitMs) };
    }

    const written = await this.#write(inputs, write);
    if (existing) this.#wars.noteWritten(key, Date.now());
    return written;
  }

  async #write(inputs: SecretInputs, write: SecretWrite): Promise<Written> {
    const { pool } = inputs;
    // First, because a pass that finds the Secret already written records nothing.
    const warning = credentialWarning(inputs);
    if (warning) await this.#warn(pool, warning);
    try {
      await (write.action === 'create'
        ? this.kube.create(SECRETS, write.secret)
        : this.kube.replace(SECRETS, write.secret));
    } catch (error) {
      if (hasStatus(error, 403) && error.isNamespaceTerminating) {
        return { outcome: converged("the pool's namespace is being deleted", 'Deleting') };
      }
      const isRefusal = error instanceof ApiError && error.status !== 404 && error.status !== 409;
      if (isRefusal) await this.#warn(pool, { ...error.report, reason: WRITE_FAILED });
      throw error;
    }
    return { outcome: upToDate(pool), changes: summarize([changeOf(inputs, write)]) };
  }

  #warn(pool: Pool, { reason, message, fix }: Problem): Promise<void> {
    return recordEvent(this.kube, POOLS, pool, { reason, message, fix, component: COMPONENT });
  }
}

function upToDate({ metadata }: Pool): Outcome {
  return converged(`Secret ${keyOf(secretRefOf(metadata))} is up to date`);
}
