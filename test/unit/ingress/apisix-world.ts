import type { TestContext } from 'vitest';

import { workload } from '../../support/ingress-manifests.js';
import { createWorld, type WorldOptions } from './world.js';

export const CONSENT = 'evenkeel.dev/allow-ingress-namespaces';

/** Moves a manifest to another namespace, where it may allow others. */
export function elsewhere(manifest, allowed?: string) {
  const annotations = allowed ? { [CONSENT]: allowed } : {};
  return { ...manifest, metadata: { ...manifest.metadata, namespace: 'vault', annotations } };
}

/** A world in stream mode, whose Services `web` and `next` have a pod each. */
export async function createApisixWorld(test: TestContext, options: WorldOptions = {}) {
  const world = await createWorld(test, { stream: true, ...options });
  world.cluster.apply(workload('web', '192.0.2.1'), workload('next', '192.0.2.2'));
  return {
    ...world,
    /** The object with this name, or else the first of its kind, without what the gateway adds. */
    body(kind, name?: string) {
      const found = world.gateway.list(kind).find((each) => name === undefined || each.name === name);
      return found && world.held(kind, found.id ?? found.username);
    },
    /** An object's `Accepted` condition, as `Reason: message`. */
    accepted(kind: string, name: string, namespace?: string) {
      const [{ reason, message }] = world.cluster.find(kind, name, namespace).status.conditions;
      return `${reason}: ${message}`;
    },
    /** Syncs, and gives what is reported, as `Reason: message`. */
    async reported(...manifests) {
      const { faults } = await world.sync(...manifests);
      return faults.map(({ problem }) => `${problem.reason}: ${problem.message}`).join('\n');
    },
  };
}
