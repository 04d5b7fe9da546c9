import fc from 'fast-check';
import { expect, test } from 'vitest';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { ApiError } from '../../../engine/clients/kubernetes/errors.js';
import { NAMESPACES } from '../../../engine/rules/kubernetes/core.js';
import { claimNamespace, type ClusterCheck } from '../../../engine/worker/one-cluster.js';

const [first, second] = EVENKEEL.controllers;
const running = new AbortController().signal;

/** A cluster's view of a stand-in for Temporal, in which `sweeps` maps a controller to the UID that it recorded. */
function clusterWith(sweeps: Map<string, string>, readUid: () => string) {
  const runs = {
    cluster: '',
    temporal: { config: { namespace: 'shared' } },
    clusterOfSweep: async (controller: string) => sweeps.get(controller),
    async startFirstSweep(controller: string) {
      if (sweeps.has(controller)) return undefined;
      sweeps.set(controller, runs.cluster);
      return async () => sweeps.delete(controller);
    },
  };
  const reader = { get: async () => ({ metadata: { uid: readUid() } }), serves: async () => true };
  return { runs, reader, known: EVENKEEL.controllers } as unknown as ClusterCheck;
}

test('of two clusters that start at once with different controllers, exactly one gets the namespace', async () => {
  const admissions = new Set<number>();
  const race = fc.asyncProperty(fc.scheduler(), async (scheduler) => {
    const sweeps = new Map<string, string>();
    const start = (uid: string) => {
      const cluster = clusterWith(sweeps, () => uid);
      for (const call of ['clusterOfSweep', 'startFirstSweep']) {
        const answer = cluster.runs[call];
        cluster.runs[call] = (name: string) => scheduler.schedule(Promise.resolve()).then(() => answer(name));
      }
      return claimNamespace(cluster, [uid === 'east' ? first : second], running).then(
        () => [uid],
        (error) => (expect(error.message).toContain('serves another cluster'), []),
      );
    };
    const atOnce = (await scheduler.waitFor(Promise.all(['east', 'west'].map(start)))).flat();
    admissions.add(atOnce.length);
    expect([...sweeps.values()]).toEqual(atOnce);

    // A process that was refused ends, and Kubernetes starts it again. If each saw the other, the first back wins.
    const restarted = [...(await scheduler.waitFor(start('west'))), ...(await scheduler.waitFor(start('east')))];
    expect(restarted).toEqual([atOnce[0] ?? 'west']);
  });

  await fc.assert(race, { seed: 1, numRuns: 200 });
  expect([...admissions]).toContain(1);
  expect([...admissions]).not.toContain(2);
});

test('a process that may not read kube-system goes on, and records nothing', async () => {
  const sweeps = new Map<string, string>();
  const cluster = clusterWith(sweeps, () => {
    throw new ApiError({ verb: 'get', resource: NAMESPACES }, { status: 403, headers: {}, text: '' });
  });

  await claimNamespace(cluster, [first], running);
  expect(sweeps.size).toBe(0);
});
