import type { KubeClient } from '../../../../engine/clients/kubernetes/client.js';
import { summarize } from '../../../../engine/rules/changes.js';
import { pauseOf } from '../../../../engine/rules/pause.js';
import type { ObjectRef } from '../../../../engine/rules/kubernetes/ref.js';
import { changesTo, CHECKSUM, checksumOf, CONFIG_MAPS } from './rules.js';

export const checksumActivities = (kube: KubeClient) => ({
  async writeChecksum(ref: ObjectRef) {
    const configMap = await kube.get(CONFIG_MAPS, ref);
    if (!configMap) return undefined;
    const pause = pauseOf(configMap, Date.now());
    const changes = pause ? [] : changesTo(configMap);
    if (changes.length > 0)
      await kube.patchMetadata(CONFIG_MAPS, configMap, { annotations: { [CHECKSUM]: checksumOf(configMap) } });
    return { pause, changes: summarize(changes) };
  },
});

export type ChecksumActivities = ReturnType<typeof checksumActivities>;
