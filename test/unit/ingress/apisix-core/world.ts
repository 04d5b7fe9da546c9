import type { TestContext } from 'vitest';

import { apisixConsumer, apisixGlobalRule, apisixRoute, httpRule, to } from '../../../support/apisix-manifests.js';
import { workload } from '../../../support/ingress-manifests.js';
import { createWorld, type WorldOptions } from '../world.js';

export const PODS = { a: '192.0.2.1', b: '192.0.2.2', c: '192.0.2.3' };

export const rule = (name: string, fields = {}) => httpRule(name, { backends: [to('a')], ...fields });
export const route = (name: string, ...http: object[]) => apisixRoute(name, { http });
export const consumer = (name: string, key: string) =>
  apisixConsumer(name, { authParameter: { keyAuth: { value: { key } } } });
export const globalRule = (name: string, plugin: string, config = {}) =>
  apisixGlobalRule(name, { plugins: [{ name: plugin, enable: true, config }] });
export const inNamespace = (namespace: string, ...manifests) =>
  manifests.flat().map((each) => ({ ...each, metadata: { ...each.metadata, namespace } }));
export const faultsOf = ({ faults }) => faults.map(({ owner, problem }) => `${owner} ${problem.reason}`);

/** A world with the Services `a`, `b` and `c`, whose gateway has stream mode on. */
export async function apisixWorld(test: TestContext, options: WorldOptions = {}) {
  const world = await createWorld(test, { stream: true, ...options });
  world.cluster.apply(Object.entries(PODS).map(([name, address]) => workload(name, address)));
  return {
    ...world,
    accepted: (kind: string, name: string, namespace = 'shop') =>
      world.cluster.find(kind, name, namespace).status?.conditions?.[0].reason,
    names: (kind) =>
      world.gateway
        .list(kind)
        .map((each) => each.name ?? each.username ?? each.labels?.__ADC_NAME ?? each.id)
        .sort(),
  };
}
