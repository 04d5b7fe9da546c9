import { z } from 'zod';

import type { WatchEvent } from '../engine/clients/kubernetes/watch.js';
import { CHILDREN, PARENTS } from '../controllers/external-secrets/rules/resources.js';
import { metadataOf } from '../engine/rules/kubernetes/resource.js';
import type { AdminClient, Manifest } from '../sandbox/admin-client.js';
import { FanOutFloor } from './fan-out-floor.js';
import { inParallel, numbered, timed } from './measure.js';
import { type Events, observe } from './observer.js';
import { FLOOR, type Side } from './sides.js';

const provisionedSchema = z.object({ status: z.object({ provisionedNamespaces: z.array(z.unknown()) }) });

export function namespaceManifest(name: string, group: string): Manifest {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: { group } } };
}

export function parentManifest(name: string, group: string, key = 'first', templateBytes = 0): Manifest {
  const externalSecretSpec = {
    secretStoreRef: { kind: 'ClusterSecretStore', name: 'vault' },
    data: [{ secretKey: 'token', remoteRef: { key } }],
    ...(templateBytes > 0 && { target: { template: { data: { bundle: 'x'.repeat(templateBytes) } } } }),
  };
  const spec = { namespaceSelectors: [{ matchLabels: { group } }], externalSecretSpec };
  return { apiVersion: 'external-secrets.io/v1', kind: PARENTS.kind, metadata: { name }, spec };
}

/** What a user does to one side's ClusterExternalSecrets. Each method returns how long the side took to finish it. */
export class FanOutWork {
  readonly #cluster: AdminClient;
  readonly #floor: FanOutFloor | undefined;
  /** How many namespaces have each value of the label `group`. */
  readonly #sizes = new Map<string, number>();
  #edits = 0;

  private constructor(
    readonly side: Side,
    private readonly parents: Events<WatchEvent>,
    private readonly children: Events<WatchEvent>,
  ) {
    this.#cluster = side.stack.cluster;
    this.#floor = side.name === FLOOR ? new FanOutFloor(this.#cluster) : undefined;
  }

  static async on(side: Side): Promise<FanOutWork> {
    return new FanOutWork(side, await observe(side, PARENTS), await observe(side, metadataOf(CHILDREN)));
  }

  async addGroup(group: string, size: number): Promise<void> {
    await inParallel(numbered(group, size), (name) => this.#cluster.create(namespaceManifest(name, group)));
    this.#sizes.set(group, size);
  }

  /** Until the status lists every namespace. The parent is named after its group. */
  create(group: string, templateBytes = 0): Promise<number> {
    const size = this.#sizeOf(group);
    const isDone = ({ object }: WatchEvent): boolean =>
      object.metadata?.name === group &&
      provisionedSchema.safeParse(object).data?.status.provisionedNamespaces.length === size;
    return this.#time(this.parents.next(1, isDone), async () => {
      const parent = await this.#cluster.create(parentManifest(group, group, 'first', templateBytes));
      await this.#floor?.create(parent, group);
    });
  }

  /** Until every child has changed. */
  update(group: string): Promise<number> {
    return this.#time(this.#childEvents(this.#sizeOf(group), 'MODIFIED', group), async () => {
      const { spec } = parentManifest(group, group, `edit-${++this.#edits}`);
      const parent = await this.#cluster.patch(`${PARENTS.kind}/${group}`, { spec });
      await this.#floor?.update(parent);
    });
  }

  /** Until the parent is gone. */
  delete(group: string): Promise<number> {
    const isDone = ({ type, object }: WatchEvent): boolean => type === 'DELETED' && object.metadata?.name === group;
    return this.#time(this.parents.next(1, isDone), async () => {
      await this.#cluster.delete(`${PARENTS.kind}/${group}`);
      await this.#floor?.delete(group, group);
    });
  }

  /** Until its child exists. */
  addNamespace(group: string): Promise<number> {
    const size = this.#sizeOf(group) + 1;
    this.#sizes.set(group, size);
    // Its name puts it in the middle of the others.
    const name = `${group}-${String(size >> 1).padStart(5, '0')}-new-${size}`;
    return this.#time(this.#childEvents(1, 'ADDED', group), () => this.#cluster.create(namespaceManifest(name, group)));
  }

  #childEvents(count: number, type: string, name: string): Promise<void> {
    return this.children.next(count, (event) => event.type === type && event.object.metadata?.name === name);
  }

  #time(done: Promise<void>, act: () => Promise<unknown>): Promise<number> {
    return timed(() => Promise.all([done, act()]));
  }

  #sizeOf(group: string): number {
    return this.#sizes.get(group) ?? 0;
  }
}
