import { expect, test } from 'vitest';

import { ApiError } from '../../../clients/kubernetes/errors.js';
import { NAMESPACES } from '../../../rules/kubernetes/core.js';
import { ALL_CONTROLLERS } from '../../../worker/controllers/index.js';
import { claimNamespace, type ClusterCheck } from '../../../worker/one-cluster.js';

const [first, second] = ALL_CONTROLLERS;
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
  return { runs, reader, known: ALL_CONTROLLERS } as unknown as ClusterCheck;
}

test('two clusters that start at once with different controllers never both go on, or lock each other out', async () => {
  const sweeps = new Map<string, string>();
  const [east, west] = ['east', 'west'].map((uid) => clusterWith(sweeps, () => uid));

  const claims = [claimNamespace(east, [first], running), claimNamespace(west, [second], running)];
  const admitted = (await Promise.allSettled(claims)).filter(({ status }) => status === 'fulfilled');
  expect(admitted.length).toBeLessThan(2);
  expect(sweeps.size).toBe(admitted.length);
});

test('a process that may not read kube-system goes on, and records nothing', async () => {
  const sweeps = new Map<string, string>();
  const cluster = clusterWith(sweeps, () => {
    throw new ApiError({ verb: 'get', resource: NAMESPACES }, { status: 403, headers: {}, text: '' });
  });

  await claimNamespace(cluster, [first], running);
  expect(sweeps.size).toBe(0);
});
