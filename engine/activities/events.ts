import { createHash } from 'node:crypto';

import { truncate } from '../../util/text.js';
import type { KubeClient } from '../clients/kubernetes/client.js';
import { hasStatus } from '../clients/kubernetes/errors.js';
import { log } from '../clients/log.js';
import { type Problem, reportOf } from '../rules/fault.js';
import { EVENTS } from '../rules/kubernetes/core.js';
import type { KubeObject } from '../rules/kubernetes/object.js';
import { apiVersionOf, metadataOf, type Resource } from '../rules/kubernetes/resource.js';

export interface Notice extends Problem {
  /** @default 'Warning' */
  type?: 'Normal' | 'Warning';
  /** @default 'evenkeel' */
  component?: string;
  /** The same text is recorded again when this changes. @default the object's generation */
  occasion?: string;
}

/**
 * Records an Event on an object, once: its name is a hash of what it says, so retries and replicas add no more.
 * Nothing depends on an Event, so a failure is logged and does not fail the pass.
 */
export async function recordEvent(
  kube: KubeClient,
  resource: Resource,
  { metadata }: KubeObject,
  notice: Notice,
): Promise<void> {
  const { reason, fix, type = 'Warning', component = 'evenkeel', occasion = metadata.generation } = notice;
  const message = truncate(fix ? `${notice.message}. ${fix}` : notice.message, 1000);
  const hash = createHash('sha256').update(JSON.stringify([metadata.uid, reason, message, occasion]));
  const ref = {
    name: `${metadata.name.slice(0, 200).replace(/[.-]+$/, '')}.${hash.digest('hex').slice(0, 16)}`,
    namespace: metadata.namespace ?? 'default',
  };
  const now = new Date().toISOString();
  const { name, namespace, uid } = metadata;
  const event = {
    metadata: ref,
    involvedObject: { apiVersion: apiVersionOf(resource), kind: resource.kind, name, namespace, uid },
    type,
    reason,
    message,
    source: { component },
    reportingComponent: component,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  try {
    if (!(await kube.get(metadataOf(EVENTS), ref))) await kube.create(EVENTS, event);
  } catch (error) {
    if (!hasStatus(error, 409)) log.warn({ reason, cause: reportOf(error).message }, 'could not record an Event');
  }
}
