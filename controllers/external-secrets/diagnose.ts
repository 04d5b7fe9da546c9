import type { KubeObject } from 'evenkeel';
import { type Check, type KubeReader, listAll, metadataOf } from 'evenkeel/engine';

import { someOf } from '../../util/text.js';
import { PARENTS } from './rules/resources.js';

/** The Operator keeps running for the children, so only its writes show whether it still reconciles the parents too. */
export async function diagnose(reader: KubeReader): Promise<Check[]> {
  const name = "External Secrets Operator's own fan-out";
  const parents = await listAll(reader, metadataOf(PARENTS));
  const ourLatest = Math.max(0, ...parents.map((parent) => statusWrittenAt(parent, 'evenkeel')));
  const recently = Math.max(ourLatest, Date.now() - 3_600_000);
  const written = parents.filter((parent) => statusWrittenAt(parent, 'external-secrets') >= recently);
  if (written.length === 0) return [{ name, result: 'ok', message: 'no sign that it still runs' }];
  return [
    {
      name,
      result: 'warning',
      message: `within the last hour it wrote the status of ${someOf(written.map(({ metadata }) => metadata.name))}`,
      fix: "Set processClusterExternalSecret: false in the Operator's Helm values, and leave its CRD settings as they are.",
    },
  ];
}

function statusWrittenAt({ metadata }: KubeObject, manager: string): number {
  const time = metadata.managedFields?.find(
    (entry) => entry.manager === manager && entry.subresource === 'status',
  )?.time;
  return typeof time === 'string' ? Date.parse(time) : 0;
}
