import type { Sandbox } from './sandbox.js';

/** A ClusterExternalSecret that selects the namespaces labelled `<name>=yes`. */
export function parentNamed(name: string, annotations: Record<string, string> = {}, key = 'registry') {
  return {
    apiVersion: 'external-secrets.io/v1',
    kind: 'ClusterExternalSecret',
    metadata: { name, annotations },
    spec: {
      namespaceSelectors: [{ matchLabels: { [name]: 'yes' } }],
      externalSecretSpec: {
        secretStoreRef: { kind: 'ClusterSecretStore', name: 'vault' },
        dataFrom: [{ extract: { key } }],
      },
    },
  };
}

/** Creates a parent and a namespace that it selects. Poll `child` for the ExternalSecret. */
export async function startFanOut(sandbox: Sandbox, annotations?: Record<string, string>, key?: string) {
  const name = sandbox.uniqueName('parent');
  const namespace = await sandbox.createNamespace({ [name]: 'yes' });
  await sandbox.cluster.create(parentNamed(name, annotations, key));
  return { name, namespace, child: () => sandbox.cluster.get(`ExternalSecret/${namespace}/${name}`) };
}
