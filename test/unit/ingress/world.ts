import type { TestContext } from 'vitest';

import { planIngresses } from '../../../activities/ingress/plan.js';
import { refreshGatewayNodes } from '../../../activities/ingress/refresh-nodes.js';
import { updatePolicyStatuses } from '../../../activities/ingress/statuses.js';
import { syncGateway } from '../../../activities/ingress/sync-gateway.js';
import { DEFAULT_SETTINGS, type IngressSettings } from '../../../rules/ingress/settings.js';
import type { StandInOptions } from '../../../sandbox/apisix/stand-in.js';
import { startGateway } from '../../support/gateway.js';
import { gatewayProxy, ingressClass } from '../../support/ingress-manifests.js';

export const MODES = ['apisix', 'apisix-standalone'] as const;
export const HOST = 'shop.example.com';
export const PROXY = 'shop/main';

/** A stand-in for the API server: objects in a map, by default in the namespace `shop`, each a second younger. */
export class MemoryCluster {
  readonly #objects = new Map();
  #created = 0;

  apply(...manifests) {
    for (const manifest of JSON.parse(JSON.stringify(manifests.flat(2)))) {
      const place = manifest.kind === 'IngressClass' ? {} : { namespace: 'shop' };
      const metadata = { generation: 1, ...place, ...manifest.metadata };
      const key = [manifest.kind, metadata.namespace, metadata.name].join('/');
      const old = this.#objects.get(key);
      metadata.creationTimestamp ??= old?.metadata.creationTimestamp ?? new Date(1000 * this.#created++).toISOString();
      this.#objects.set(key, { status: old?.status, ...manifest, metadata });
    }
  }

  find(kind: string, name: string, namespace = kind === 'IngressClass' ? '' : 'shop') {
    return this.#objects.get(`${kind}/${namespace}/${name}`);
  }

  remove(kind: string, name: string) {
    this.#objects.delete(`${kind}/${kind === 'IngressClass' ? '' : 'shop'}/${name}`);
  }

  async get(resource, { name, namespace }) {
    const object = this.find(resource.kind, name, namespace);
    return object && resource.schema.parse(object);
  }

  async *pages(resource, { namespace, labelSelector } = {}) {
    const [label, value] = labelSelector?.split('=') ?? [];
    yield [...this.#objects.values()]
      .filter(
        ({ kind, metadata }) => kind === resource.kind && metadata.namespace === (namespace ?? metadata.namespace),
      )
      .filter(({ metadata }) => !label || metadata.labels?.[label] === value)
      .map((object) => resource.schema.parse(object));
  }

  async patchStatus({ kind }, { metadata }, status) {
    this.find(kind, metadata.name, metadata.namespace).status = status;
  }

  async patchMetadata({ kind }, { metadata }, { annotations }) {
    const object = this.find(kind, metadata.name, metadata.namespace);
    const merged = Object.entries({ ...object.metadata.annotations, ...annotations });
    object.metadata = {
      ...object.metadata,
      annotations: Object.fromEntries(merged.filter(([, text]) => text !== null)),
    };
    return object;
  }
}

export interface WorldOptions extends StandInOptions {
  settings?: Partial<IngressSettings>;
  /** Of the GatewayProxy. */
  spec?: object;
}

/** The real steps of a gateway's pass, between a cluster in memory and a stand-in gateway. */
export async function createWorld(test: TestContext, { settings, spec, ...options }: WorldOptions = {}) {
  const gateway = await startGateway(options, test);
  const cluster = new MemoryCluster();
  const context = {
    kube: cluster,
    settings: { ...DEFAULT_SETTINGS, gatewayTimeoutMs: 180_000, ...settings },
    defaultLimit: undefined,
  };
  const controlPlane = { mode: gateway.mode, endpoints: gateway.urls, adminKey: gateway.adminKey };
  cluster.apply(gatewayProxy('main', controlPlane, spec), ingressClass('apisix', { namespace: 'shop', name: 'main' }));

  return {
    gateway,
    cluster,
    context,
    /** Applies manifests, and runs one batch over everything. */
    sync(...manifests) {
      cluster.apply(...manifests);
      return syncGateway(context, { proxy: PROXY, skip: [] });
    },
    syncOnly: (...names: string[]) =>
      syncGateway(context, { proxy: PROXY, ingresses: names.map((name) => `shop/${name}`), skip: [] }),
    refresh: (...names: string[]) =>
      refreshGatewayNodes(context, { proxy: PROXY, ingresses: names.map((name) => `shop/${name}`), skip: [] }),
    updateStatuses: () => updatePolicyStatuses(context),
    async plan(request = {}) {
      const plans = [];
      for await (const plan of planIngresses(context, request)) plans.push(plan);
      return plans;
    },
    /** The addresses that a request would be sent to, or the status that it would get. */
    reach(path: string, host = HOST, headers = {}) {
      const { status, nodes } = gateway.route({ host, path, headers });
      return status === 200 ? nodes.map((node) => node.host).join() : status;
    },
    /** An object without what the gateway adds. */
    held(kind, id: string) {
      const { create_time, update_time, modifiedIndex, ...object } = gateway.get(kind, id) ?? {};
      return object;
    },
  };
}
