import { z } from 'zod';

import { exchange, keepAliveAgent } from '../clients/http.js';
import type { WatchEvent } from '../clients/kubernetes/watch.js';
import { objectSchema } from '../rules/kubernetes/object.js';
import type { AdminClient, Manifest } from '../sandbox/admin-client.js';
import { type ApisixStandIn, type AppliedWrite, startApisixStandIn } from '../sandbox/apisix/stand-in.js';
import { waitFor } from '../sandbox/wait.js';
import { inParallel, numbered, timed } from './measure.js';
import { Events, observe } from './observer.js';
import { FLOOR, type Side } from './sides.js';

const namespace = 'shop';
const NETWORKING = 'networking.k8s.io';
const ADDRESS = '192.0.2.1';
const CONTROLLER = 'apisix.apache.org/apisix-ingress-controller';

const addressedSchema = z.object({
  status: z.object({ loadBalancer: z.object({ ingress: z.array(z.unknown()).min(1) }) }),
});

/** What a user does to one side's Ingresses. The timed methods return how long the side took to finish. */
export class IngressWork {
  readonly #cluster: AdminClient;
  readonly #writes: Events<AppliedWrite>;
  /** The Ingresses in front of each Service. */
  readonly #fronts = new Map<string, string[]>();
  readonly #agent;
  #moves = 0;

  private constructor(
    readonly side: Side,
    readonly gateway: ApisixStandIn,
    private readonly ingresses: Events<WatchEvent>,
  ) {
    this.#cluster = side.stack.cluster;
    this.#writes = new Events(`gateway writes by ${side.name}`);
    this.#agent = keepAliveAgent(new URL(gateway.url));
    gateway.onWrite(this.#writes.emit);
    side.stack.workspace.signal.addEventListener('abort', () => void gateway.close());
  }

  static async on(side: Side, mode: ApisixStandIn['mode'] = 'apisix'): Promise<IngressWork> {
    const gateway = await startApisixStandIn({ mode, logLimit: mode === 'apisix' ? 10_000 : 10 });
    const controlPlane = {
      mode,
      endpoints: [gateway.url],
      auth: { type: 'AdminKey', adminKey: { value: gateway.adminKey } },
    };
    const parameters = {
      apiGroup: 'apisix.apache.org',
      kind: 'GatewayProxy',
      name: 'main',
      namespace,
      scope: 'Namespace',
    };
    for (const manifest of [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      {
        apiVersion: 'apisix.apache.org/v1alpha1',
        kind: 'GatewayProxy',
        metadata: { name: 'main', namespace },
        spec: { statusAddress: [ADDRESS], provider: { type: 'ControlPlane', controlPlane } },
      },
      {
        apiVersion: `${NETWORKING}/v1`,
        kind: 'IngressClass',
        metadata: { name: 'apisix' },
        spec: { controller: CONTROLLER, parameters },
      },
    ]) {
      await side.stack.cluster.create(manifest);
    }
    const resource = {
      group: NETWORKING,
      version: 'v1',
      kind: 'Ingress',
      plural: 'ingresses',
      namespaced: true,
      schema: objectSchema,
    };
    return new IngressWork(side, gateway, await observe(side, resource));
  }

  /** Services with one endpoint each. They are headless, as the sandbox has few cluster IPs. */
  async addServices(names: string[]): Promise<void> {
    await inParallel(names, async (name) => {
      const spec = { clusterIP: 'None', ports: [{ name: 'web', port: 80 }] };
      await this.#cluster.create({ apiVersion: 'v1', kind: 'Service', metadata: { name, namespace }, spec });
      await this.#cluster.create(sliceManifest(name, '10.1.0.1'));
    });
  }

  /** Until each has its route and its address. Ingress number `n` is in front of `services[n % services.length]`. */
  create(prefix: string, count: number, services: string[]): Promise<number> {
    const done = [
      this.#writes.next(count, ({ kind, value }) => kind === 'routes' && value !== undefined),
      this.ingresses.next(
        count,
        ({ type, object }) => type === 'MODIFIED' && addressedSchema.safeParse(object).success,
      ),
    ];
    const createOne = async (name: string, index: number): Promise<void> => {
      const service = services[index % services.length] ?? '';
      this.#fronts.set(service, [...(this.#fronts.get(service) ?? []), name]);
      const ingress = await this.#cluster.create(ingressManifest(name, service));
      if (this.side.name === FLOOR) await this.#publish(name, ingress);
    };
    return timed(() => Promise.all([...done, inParallel(numbered(prefix, count), createOne)]));
  }

  /** Until every upstream of the Service has the new address. */
  moveEndpoint(service: string): Promise<number> {
    const host = `10.2.${++this.#moves >> 8}.${this.#moves % 256}`;
    const fronts = this.#fronts.get(service) ?? [];
    const done = this.#writes.next(
      fronts.length,
      ({ kind, value }) => kind === 'upstreams' && JSON.stringify(value?.nodes ?? []).includes(`"${host}"`),
    );
    const move = async (): Promise<void> => {
      const slice = sliceManifest(service, host);
      await this.#cluster.patch(slice, { endpoints: slice.endpoints });
      if (this.side.name === FLOOR) await inParallel(fronts, (name) => this.#putUpstream(name, host));
    };
    return timed(() => Promise.all([done, move()]));
  }

  async deleteAll(): Promise<void> {
    await this.#cluster.request('DELETE', `/apis/${NETWORKING}/v1/namespaces/${namespace}/ingresses`);
    this.#fronts.clear();
    const kinds = ['routes', 'services', 'upstreams'] as const;
    if (this.side.name === FLOOR)
      for (const kind of kinds)
        for (const { id } of this.gateway.list(kind)) this.gateway.remove(kind, z.string().parse(id));
    const isEmpty = (): boolean => kinds.every((kind) => this.gateway.list(kind).length === 0);
    await waitFor('an empty gateway', () =>
      isEmpty() ? Promise.resolve() : Promise.reject(new Error('objects remain')),
    );
  }

  /** The floor's writes for one new Ingress. */
  async #publish(id: string, ingress: Manifest): Promise<void> {
    const labels = {
      'k8s/kind': 'Ingress',
      'k8s/namespace': namespace,
      'k8s/name': id,
      'k8s/controller-name': CONTROLLER,
    };
    await this.#putUpstream(id, '10.1.0.1');
    await this.#put('services', { id, name: id, labels, hosts: [`${id}.example.com`], upstream_id: id });
    await this.#put('routes', { id, name: id, labels, uris: ['/', '/*'], service_id: id, status: 1 });
    await this.#cluster.status(ingress, { loadBalancer: { ingress: [{ ip: ADDRESS }] } });
  }

  #putUpstream(id: string, host: string): Promise<void> {
    return this.#put('upstreams', { id, name: id, type: 'roundrobin', nodes: [{ host, port: 8080, weight: 1 }] });
  }

  async #put(kind: string, body: { id: string } & Record<string, unknown>): Promise<void> {
    const { status } = await exchange(new URL(`${this.gateway.url}/apisix/admin/${kind}/${body.id}`), {
      method: 'PUT',
      agent: this.#agent,
      headers: { 'x-api-key': this.gateway.adminKey, 'content-type': 'application/json' },
      body: JSON.stringify(body),
      timeoutMs: 60_000,
    });
    if (status >= 300) throw new Error(`the gateway answered ${status} to the floor`);
  }
}

function sliceManifest(service: string, address: string): Manifest {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: service, namespace, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    ports: [{ name: 'web', port: 8080 }],
    endpoints: [{ addresses: [address], conditions: { ready: true } }],
  };
}

function ingressManifest(name: string, service: string): Manifest {
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: service, port: { name: 'web' } } } }];
  const spec = { ingressClassName: 'apisix', rules: [{ host: `${name}.example.com`, http: { paths } }] };
  return { apiVersion: `${NETWORKING}/v1`, kind: 'Ingress', metadata: { name, namespace }, spec };
}
