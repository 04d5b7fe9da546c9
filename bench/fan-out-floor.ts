import { z } from 'zod';

import { namespaceFinalizerOf, PARENT_FINALIZER } from '../controllers/external-secrets/rules/finalizers.js';
import type { AdminClient, Manifest } from '../sandbox/admin-client.js';
import { inParallel } from './measure.js';

const specSchema = z.object({ externalSecretSpec: z.unknown() });

/** A fan-out's writes from a bare kept-alive client, after the one list that says where to make them. */
export class FanOutFloor {
  constructor(private readonly cluster: AdminClient) {}

  async create(parent: Manifest, group: string): Promise<void> {
    const { apiVersion, kind, metadata } = parent;
    const { name = '', uid } = metadata;
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
    const spec = specSchema.parse(parent.spec).externalSecretSpec;

    await this.cluster.patch(parent, { metadata: { finalizers: [PARENT_FINALIZER] } });
    const provisionedNamespaces = await inParallel(await this.#namespaces(group), async (namespace) => {
      await this.#setFinalizers(namespace, [namespaceFinalizerOf(name)]);
      const child = { name, namespace: namespace.metadata.name, ownerReferences };
      await this.cluster.create({ apiVersion, kind: 'ExternalSecret', metadata: child, spec });
      return namespace.metadata.name;
    });
    await this.cluster.status(parent, {
      externalSecretName: name,
      provisionedNamespaces,
      conditions: [{ type: 'Ready', status: 'True' }],
    });
  }

  async update(parent: Manifest): Promise<void> {
    const { name = '' } = parent.metadata;
    const spec = specSchema.parse(parent.spec).externalSecretSpec;
    const children = await this.cluster.list('ExternalSecret', { fieldSelector: `metadata.name=${name}` });
    await inParallel(children, ({ metadata: { managedFields, ...metadata }, ...child }) => {
      const path = `/apis/${child.apiVersion}/namespaces/${metadata.namespace ?? ''}/externalsecrets/${name}`;
      return this.cluster.request('PUT', path, { ...child, metadata, spec });
    });
  }

  async delete(name: string, group: string): Promise<void> {
    await inParallel(await this.#namespaces(group), async (namespace) => {
      await this.cluster.delete(`ExternalSecret/${namespace.metadata.name ?? ''}/${name}`);
      await this.#setFinalizers(namespace, []);
    });
    await this.cluster.patch(`ClusterExternalSecret/${name}`, { metadata: { finalizers: [] } });
  }

  #namespaces(group: string): Promise<Manifest[]> {
    return this.cluster.list('Namespace', { labelSelector: `group=${group}` });
  }

  #setFinalizers(namespace: Manifest, finalizers: string[]): Promise<unknown> {
    return this.cluster.patch(namespace, {
      metadata: { resourceVersion: namespace.metadata.resourceVersion, finalizers },
    });
  }
}
