import { CONFIG_MAPS, defineController, defineResource, labelSelectorSchema, NAMESPACES, z } from 'evenkeel';

const SHARED_CONFIGS = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'SharedConfig',
  plural: 'sharedconfigs',
  namespaced: false,
  fields: {
    spec: z.object({ namespaceSelector: labelSelectorSchema, data: z.record(z.string(), z.string()) }),
  },
});

/** Keeps a ConfigMap in each namespace that a SharedConfig selects. */
export const sharedConfig = defineController({
  name: 'shared-config',
  kind: SHARED_CONFIGS,
  owns: [CONFIG_MAPS],
  watches: [NAMESPACES],

  async children({ metadata, spec }, { cluster }) {
    const namespaces = await cluster.list(NAMESPACES, { selector: spec.namespaceSelector });
    return namespaces.map((namespace) => ({
      kind: 'ConfigMap',
      metadata: { namespace: namespace.metadata.name, name: metadata.name },
      data: spec.data,
    }));
  },

  status: (_parent, { children, conditions }) => ({ copies: children.length, conditions }),
});
