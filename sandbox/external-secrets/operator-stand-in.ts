import { createHash } from 'node:crypto';

import { z } from 'zod';

import { wait } from '../../util/wait.js';
import type { AdminClient, Manifest } from '../admin-client.js';

/** A remote key that starts with this does not exist in the stand-in's store. */
const MISSING_KEY_PREFIX = 'missing';

const stringMap = z.record(z.string(), z.string()).default({});

const externalSecretSchema = z.object({
  metadata: z.object({
    generation: z.number(),
    resourceVersion: z.string(),
    labels: stringMap,
    annotations: stringMap,
  }),
  spec: z.object({ data: z.array(z.object({ remoteRef: z.object({ key: z.string() }) })).default([]) }),
  status: z
    .object({
      syncedResourceVersion: z.string().optional(),
      conditions: z.array(z.object({ status: z.string() })).default([]),
    })
    .prefault({}),
});

/**
 * A stand-in for External Secrets Operator's ExternalSecret reconciler. It writes the status that the real one would
 * after a sync, and makes no Secret.
 */
export async function reportSync(cluster: AdminClient, externalSecret: Manifest): Promise<void> {
  const { metadata, spec, status } = externalSecretSchema.parse(externalSecret);
  const hashed = `{annotations:${goMap(metadata.annotations)} labels:${goMap(metadata.labels)}}`;
  const version = `${metadata.generation}-${createHash('sha3-224').update(hashed).digest('hex')}`;
  const readiness = status.conditions[0]?.status;
  const write = async (fields: object): Promise<void> => {
    await cluster.patch(
      externalSecret,
      { metadata: { resourceVersion: metadata.resourceVersion }, status: fields },
      'status',
    );
  };

  if (spec.data.some(({ remoteRef }) => remoteRef.key.startsWith(MISSING_KEY_PREFIX))) {
    // A failure leaves the version of the last good sync in place.
    const message = 'could not get secret data from provider';
    if (readiness !== 'False')
      await write({ conditions: [{ type: 'Ready', status: 'False', reason: 'SecretSyncedError', message }] });
  } else if (readiness !== 'True' || status.syncedResourceVersion !== version) {
    const conditions = [{ type: 'Ready', status: 'True', reason: 'SecretSynced', message: 'secret synced' }];
    await write({ conditions, syncedResourceVersion: version });
  }
}

/** Reports on every ExternalSecret once a second, until the function that it returns is called. */
export function startOperatorStandIn(cluster: AdminClient): () => Promise<void> {
  const stopping = new AbortController();
  const running = (async () => {
    while (await wait(1000, stopping.signal)) {
      // Whatever fails, through a conflict or a restart, is tried again in the next round.
      const all = await cluster.list('ExternalSecret').catch(() => []);
      for (const externalSecret of all) await reportSync(cluster, externalSecret).catch(() => undefined);
    }
  })();
  return () => {
    stopping.abort();
    return running;
  };
}

function goMap(map: Record<string, string>): string {
  const pairs = Object.keys(map)
    .sort()
    .map((key) => `${key}:${map[key] ?? ''}`);
  return `map[${pairs.join(' ')}]`;
}
