import { z } from 'zod';

import type { WatchEvent } from '../engine/clients/kubernetes/watch.js';
import { objectSchema } from '../engine/rules/kubernetes/object.js';
import type { Manifest } from '../sandbox/admin-client.js';
import type { LoggedRequest } from '../sandbox/apisix/request-log.js';
import type { AppliedWrite } from '../sandbox/apisix/stand-in.js';
import { waitFor } from '../sandbox/wait.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { GatewayFloor } from './gateway-floor.js';
import { IngressWork } from './ingress-work.js';
import { inParallel, medianOf, nameAt, numbered, rest, takeTurns, timed } from './measure.js';
import { Events, observe } from './observer.js';
import type { Options } from './options.js';
import { GO_CONTROLLER, goIngressController } from './peers.js';
import { settle } from './runs.js';
import { evenkeel, FLOOR, type Side, withSides } from './sides.js';

const namespace = 'shop';

const APISIX_ROUTES = {
  group: 'apisix.apache.org',
  version: 'v2',
  kind: 'ApisixRoute',
  plural: 'apisixroutes',
  namespaced: true,
  schema: objectSchema,
};

const CHANGES = 3;

/** A side that has sent the gateway nothing for this long has finished. */
const QUIET_MS = 3000;

const acceptedSchema = z.object({
  status: z.object({ conditions: z.tuple([z.object({ status: z.literal('True') })]) }),
});

/** 2,000 ApisixRoutes, each with a Service of its own: all new, then one endpoint change, then a restart. */
export function apisixRoutes(options: Options): Promise<Figure[]> {
  const count = Math.ceil(2000 * options.scale);
  const creation = figure(
    `${count} new ApisixRoutes`,
    'ms',
    { side: GO_CONTROLLER, atMost: 0.5 },
    { side: FLOOR, atMost: 2 },
  );
  const change = figure(`An endpoint change with ${count} ApisixRoutes`, 'ms', { side: GO_CONTROLLER, atMost: 0.1 });
  const changeWrites = figure('Gateway writes for that change', 'writes', { atMost: 1 });
  const restartWrites = figure('Gateway writes after a restart', 'writes', { atMost: 0 });
  const statusWrites = figure('Status writes after a restart', 'writes', { atMost: 0 });

  async function measureAtRest(work: RouteWork): Promise<void> {
    const { name } = work.side;
    await work.untilIdle();
    work.gateway.clearRequests();
    addSample(change, name, await medianOf(CHANGES, 1500, () => work.moveEndpoint()));
    addSample(changeWrites, name, work.gateway.writes().length / CHANGES);
    await work.untilIdle();

    const restart = await work.restart();
    addSample(restartWrites, name, restart.gatewayWrites);
    addSample(statusWrites, name, restart.statusWrites);
  }

  return withSides(options, ['apisix'], [evenkeel(), { name: FLOOR }, goIngressController(options)], async (sides) => {
    const works: RouteWork[] = [];
    for (const side of sides) works.push(await RouteWork.on(side, numbered('site', count)));
    await takeTurns(options.rounds, works, async (work) => {
      const { name } = work.side;
      await work.untilIdle();
      addSample(creation, name, await work.createAll());
      if (name !== FLOOR) await measureAtRest(work);
      if (options.rounds > 1) await work.deleteAll();
    });
    return [creation, change, changeWrites, restartWrites, statusWrites];
  });
}

/** What a user does to one side's ApisixRoutes. Each is named after its Service. */
class RouteWork {
  readonly #writes = new Events<AppliedWrite>('gateway writes');
  readonly #requests = new Events<LoggedRequest>('gateway requests');
  readonly #floor: GatewayFloor;
  #lastRequestAt = 0;
  #moves = 0;

  private constructor(
    private readonly services: IngressWork,
    private readonly routes: Events<WatchEvent>,
    private readonly names: string[],
  ) {
    this.#floor = new GatewayFloor(this.gateway);
    this.gateway.onWrite(this.#writes.emit);
    this.gateway.onRequest((request) => {
      if (!request.path.includes('probe')) this.#lastRequestAt = Date.now();
      this.#requests.emit(request);
    });
  }

  static async on(side: Side, names: string[]): Promise<RouteWork> {
    const services = await IngressWork.on(side);
    await services.addServices(names);
    return new RouteWork(services, await observe(side, APISIX_ROUTES), names);
  }

  get side(): Side {
    return this.services.side;
  }

  get gateway(): IngressWork['gateway'] {
    return this.services.gateway;
  }

  /** Times until each is on the gateway and says that it is accepted. */
  createAll(): Promise<number> {
    const [written, unaccepted] = [new Set<string>(), new Set(this.names)];
    const served = this.#writes.next(this.names.length, ({ kind, id, value }) => {
      const isNew = kind === 'routes' && value !== undefined && !written.has(id);
      if (isNew) written.add(id);
      return isNew;
    });
    const accepted = this.routes.next(
      this.names.length,
      ({ object }) =>
        acceptedSchema.safeParse(object).success && unaccepted.delete(objectSchema.parse(object).metadata.name),
    );
    const create = async (name: string): Promise<void> => {
      const route = await this.side.stack.cluster.create(routeManifest(name));
      if (this.side.name === FLOOR) await this.#publish(name, route);
    };
    return timed(() => Promise.all([served, accepted, inParallel(this.names, create)]));
  }

  moveEndpoint(): Promise<number> {
    const host = `10.3.${++this.#moves >> 8}.${this.#moves % 256}`;
    const done = this.#writes.next(1, ({ value }) => JSON.stringify(value?.nodes ?? []).includes(`"${host}"`));
    return timed(() => Promise.all([done, this.services.patchEndpoint(nameAt('site', 0), host)]));
  }

  /** Counts the writes until the side has compared the whole gateway, and is idle again. */
  async restart(): Promise<{ gatewayWrites: number; statusWrites: number }> {
    const { processes, stack } = this.side;
    const versions = async (): Promise<unknown[]> =>
      (await stack.cluster.list(APISIX_ROUTES.kind)).map(({ metadata }) => metadata.resourceVersion);
    const before = new Set(await versions());
    for (const process of processes) await process.kill();
    this.gateway.clearRequests();
    const compared = this.#requests.next(1, ({ path }) => path === '/apisix/admin/routes');
    for (const process of processes) await process.start();
    await compared;
    await this.untilIdle();
    const statusWrites = (await versions()).filter((version) => !before.has(version)).length;
    return { gatewayWrites: this.gateway.writes().length, statusWrites };
  }

  async deleteAll(): Promise<void> {
    const { group, version, plural } = APISIX_ROUTES;
    await this.side.stack.cluster.request('DELETE', `/apis/${group}/${version}/namespaces/${namespace}/${plural}`);
    if (this.side.name === FLOOR) return;
    await until('an empty gateway', () => this.gateway.list('upstreams').length === 0);
  }

  async untilIdle(): Promise<void> {
    await (this.side.name === EVENKEEL ? settle(this.side.stack) : rest());
    await until('an idle gateway', () => Date.now() - this.#lastRequestAt > QUIET_MS);
  }

  /** The floor's writes for one new ApisixRoute. */
  async #publish(id: string, route: Manifest): Promise<void> {
    const labels = { 'k8s/kind': APISIX_ROUTES.kind, 'k8s/namespace': namespace, 'k8s/name': id };
    await this.#floor.putUpstream(id, '10.1.0.1');
    await this.#floor.put(`services/${id}`, { id, name: id, labels, hosts: [`${id}.example.com`], upstream_id: id });
    await this.#floor.put(`routes/${id}`, { id, name: id, labels, uris: ['/*'], service_id: id, status: 1 });
    const lastTransitionTime = new Date().toISOString();
    const accepted = { type: 'Accepted', status: 'True', reason: 'Accepted', message: '', lastTransitionTime };
    await this.side.stack.cluster.status(route, { conditions: [accepted] });
  }
}

function until(what: string, isSo: () => boolean): Promise<void> {
  const check = (): Promise<void> => (isSo() ? Promise.resolve() : Promise.reject(new Error('it is not yet')));
  return waitFor(what, check, { intervalMs: 500, timeoutMs: 600_000 });
}

function routeManifest(name: string): Manifest {
  const rule = {
    name: 'all',
    match: { hosts: [`${name}.example.com`], paths: ['/*'] },
    backends: [{ serviceName: name, servicePort: 'web' }],
  };
  return {
    apiVersion: `${APISIX_ROUTES.group}/${APISIX_ROUTES.version}`,
    kind: APISIX_ROUTES.kind,
    metadata: { name, namespace },
    spec: { ingressClassName: 'apisix', http: [rule] },
  };
}
