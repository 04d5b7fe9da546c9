import { quote } from '../../util/text.js';
import { wait } from '../../util/wait.js';
import { hasStatus } from '../clients/kubernetes/errors.js';
import type { KubeReader } from '../clients/kubernetes/reader.js';
import { log } from '../clients/log.js';
import type { Runs } from '../clients/temporal/runs.js';
import { Fault, reportOf } from '../rules/fault.js';
import { NAMESPACES } from '../rules/kubernetes/core.js';
import type { Controller } from './controller.js';
import { isInstalled } from './installation.js';

// Workflow IDs name no cluster, so two clusters in one Temporal namespace would take each other's wakes and tasks.
// Each sweep records the UID of its cluster's kube-system, and a process that finds another UID there does no work.

const RETRY_MS = 1000;
const RECHECK_MS = 30_000;

export interface ClusterCheck {
  reader: KubeReader;
  runs: Runs;
  /** Every controller, selected or not: the other cluster may run different ones. */
  known: readonly Controller[];
}

class OtherCluster extends Fault {
  constructor(namespace: string, theirs: string, ours: string) {
    const forget = `temporal workflow delete --namespace ${namespace} --query 'WorkflowType="sweep"'`;
    super({
      reason: 'OtherCluster',
      message:
        `the Temporal namespace ${quote(namespace)} serves another cluster: ` +
        `its sweeps record the kube-system UID ${quote(theirs)}, and this cluster's is ${quote(ours)}`,
      fix:
        'Give each cluster its own Temporal namespace, in TEMPORAL_NAMESPACE; another task queue is not enough. ' +
        `If this cluster was rebuilt and the old one is gone, remove the record and start again: ${forget}`,
    });
  }
}

/** Reads only. Throws if the Temporal namespace serves another cluster, and otherwise returns this one's UID. */
export async function checkCluster({ reader, runs, known }: ClusterCheck): Promise<string | undefined> {
  const ours = (await reader.get(NAMESPACES, { name: 'kube-system' }))?.metadata.uid;
  const recorded = await Promise.all(known.map(({ name }) => runs.clusterOfSweep(name)));
  const theirs = recorded.find((cluster) => cluster !== undefined && cluster !== ours);
  if (ours !== undefined && theirs !== undefined) throw new OtherCluster(runs.temporal.config.namespace, theirs, ours);
  return ours;
}

/** Returns once this cluster may use the Temporal namespace, or `signal` has fired. Throws if it may not. */
export async function claimNamespace(check: ClusterCheck, selected: Controller[], signal: AbortSignal): Promise<void> {
  let problem: string | undefined;
  do {
    try {
      await claim(check, selected);
      return;
    } catch (error) {
      if (error instanceof OtherCluster) throw error;
      const { message: cause, fix } = reportOf(error);
      if (hasStatus(error, 403)) {
        log.warn({ cause, fix }, 'cannot tell which cluster this is, so a second one would go unnoticed');
        return;
      }
      if (cause !== problem) log.warn({ cause, fix }, 'cannot check for a second cluster, and will keep trying');
      problem = cause;
    }
  } while (await wait(RETRY_MS, signal));
}

/** The record goes with Temporal's database, and another cluster may be first to write it again. Throws if one is. */
export async function watchForOtherCluster(check: ClusterCheck, signal: AbortSignal): Promise<void> {
  while (await wait(RECHECK_MS, signal)) {
    try {
      check.runs.cluster = await checkCluster(check);
    } catch (error) {
      // Readiness reports a server that does not answer.
      if (error instanceof OtherCluster) throw error;
    }
  }
}

/**
 * Of two clusters that claim one sweep at once, Temporal admits one. Two that claim different sweeps each write
 * before they read again, so at least one sees the other, and takes its own claim back.
 */
async function claim(check: ClusterCheck, selected: Controller[]): Promise<void> {
  const { reader, runs } = check;
  runs.cluster = await checkCluster(check);
  const installed = await Promise.all(selected.map((controller) => isInstalled(controller, reader)));
  const first = selected[installed.indexOf(true)];
  if (!first) return;

  const withdraw = await runs.startFirstSweep(first.name);
  try {
    await checkCluster(check);
  } catch (error) {
    if (error instanceof OtherCluster) await withdraw?.();
    throw error;
  }
}
