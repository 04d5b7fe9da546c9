import { isDeepStrictEqual } from 'node:util';

import pLimit from 'p-limit';

import { type AdminClient, type Manifest, RequestRefused } from '../../sandbox/admin-client.js';
import { waitFor } from '../../sandbox/wait.js';

/** The prefix of the finalizers that stand for other controllers'. */
const RIVAL = 'example.com/rival-';

/**
 * The cluster's users. They reach the API server directly, wait out its restarts, and make one change at a time.
 * They also keep the record of other controllers' finalizers, since only they may remove one.
 */
export class Editor {
  readonly #applied = new Map<string, Manifest>();
  readonly #rivalFinalizers = new Map<string, string[]>();
  readonly #absentKinds = new Set<string>();
  readonly #inTurn = pLimit(1);
  #wanted = new Map<string, Manifest>();
  #rivals = 0;

  constructor(
    private readonly cluster: AdminClient,
    private readonly onViolation: (text: string) => void,
  ) {}

  publish(manifests = this.#wanted) {
    return this.#inTurn(async () => {
      this.#wanted = manifests;
      for (const key of [...this.#applied.keys()].reverse()) if (!manifests.has(key)) await this.#delete(key);
      for (const [key, manifest] of manifests) {
        const isDue = !this.#absentKinds.has(manifest.kind) && !isDeepStrictEqual(manifest, this.#applied.get(key));
        if (isDue) await this.#apply(key, manifest);
      }
    });
  }

  recreate(key: string) {
    return this.#inTurn(async () => {
      const manifest = this.#applied.get(key);
      if (!manifest) return;
      await this.#delete(key);
      await this.#apply(key, manifest);
    });
  }

  /** Leaves a kind alone while `during` removes and installs its CRD, and then creates its objects again. */
  async without(kind: string, during: () => Promise<void>) {
    await this.#inTurn(() => {
      this.#absentKinds.add(kind);
      for (const [key, manifest] of this.#applied) if (manifest.kind === kind) this.#applied.delete(key);
    });
    await during();
    await this.#inTurn(() => this.#absentKinds.delete(kind));
    await this.publish();
  }

  addRivalFinalizer(key: string) {
    return this.#inTurn(async () => {
      if (!this.#applied.has(key)) return;
      const finalizer = RIVAL + this.#rivals++;
      await setFinalizers(this.cluster, key, (finalizers) => [...new Set([...finalizers, finalizer])]);
      this.#rivalFinalizers.set(key, [...(this.#rivalFinalizers.get(key) ?? []), finalizer]);
    });
  }

  /** Nothing puts a lost finalizer back, so looking once, at the end of an object's life, covers every moment. */
  async checkRivalFinalizers(keys = [...this.#rivalFinalizers.keys()]) {
    for (const key of keys) {
      const held = (await persistently(() => this.cluster.get(key)))?.metadata.finalizers ?? [];
      const lost = this.#rivalFinalizers.get(key)?.filter((finalizer) => !held.includes(finalizer)) ?? [];
      if (lost.length > 0) this.onViolation(`${key} lost another controller's finalizer ${lost.join(', ')}`);
    }
  }

  async #apply(key: string, manifest: Manifest) {
    await persistently(async () => {
      // A user who wants the name back while its last holder is still being deleted forces that one out.
      if (!this.#applied.has(key) && (await this.cluster.get(key))?.metadata.deletionTimestamp) {
        await setFinalizers(this.cluster, key, () => []);
      }
      const stored = await this.cluster.apply(await this.#withOwnerUid(manifest));
      if (stored.metadata.deletionTimestamp) throw new Error(`${key} is still being deleted`);
    });
    this.#applied.set(key, manifest);
  }

  async #withOwnerUid(manifest: Manifest) {
    const { namespace, ownerReferences: [reference] = [] } = manifest.metadata;
    if (!reference) return manifest;
    const owner = await this.cluster.get(`${reference.kind}/${namespace}/${reference.name}`);
    const ownerReferences = [{ ...reference, uid: owner?.metadata.uid }];
    return { ...manifest, metadata: { ...manifest.metadata, ownerReferences } };
  }

  async #delete(key: string) {
    if (this.#rivalFinalizers.has(key)) {
      await this.checkRivalFinalizers([key]);
      await setFinalizers(this.cluster, key, (finalizers) => finalizers.filter((each) => !each.startsWith(RIVAL)));
      this.#rivalFinalizers.delete(key);
    }
    await persistently(() => this.cluster.delete(key).catch(ignoring(409)));
    this.#applied.delete(key);
  }
}

export function persistently<T>(request: () => Promise<T>) {
  return waitFor('the API server', request, { intervalMs: 250 });
}

export function ignoring(...statuses: number[]) {
  return (error: unknown) => {
    if (!(error instanceof RequestRefused && statuses.includes(error.status))) throw error;
  };
}

export function setFinalizers(cluster: AdminClient, key: string, change: (finalizers: string[]) => string[]) {
  return persistently(async () => {
    const { resourceVersion, finalizers = [] } = (await cluster.get(key))?.metadata ?? {};
    if (resourceVersion) await cluster.patch(key, { metadata: { resourceVersion, finalizers: change(finalizers) } });
  });
}
