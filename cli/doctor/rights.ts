import pMap from 'p-map';
import { z } from 'zod';

import type { ApiConnection } from '../../engine/clients/kubernetes/connection.js';
import { groupBy } from '../../engine/rules/collections.js';
import { keyOf, type ObjectRef } from '../../engine/rules/kubernetes/ref.js';
import { qualifiedName } from '../../engine/rules/kubernetes/resource.js';
import { counted } from '../../engine/rules/text.js';
import type { Controller } from '../../engine/worker/controller.js';
import type { Finding } from './check.js';

const GROUP = 'authorization.k8s.io';

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

interface Right {
  group: string;
  /** With its subresource, as a ClusterRole has it. */
  plural: string;
  verb: string;
}

/** Asks the API server about each right, for a ServiceAccount or else for the caller. */
export async function checkRights(
  { rights }: Controller,
  connection: ApiConnection,
  account: ObjectRef | undefined,
): Promise<Finding> {
  const needed = rights.flatMap(({ group, resources, verbs }) =>
    resources.flatMap((plural) => verbs.map((verb): Right => ({ group, plural, verb }))),
  );
  const allowed = await pMap(needed, (right) => isAllowed(connection, right, account), { concurrency: 8 });
  const missing = needed.filter((_right, index) => !allowed[index]);
  const who = account ? `ServiceAccount ${keyOf(account)}` : "this kubeconfig's user";
  if (missing.length === 0) return { result: 'ok', message: `${who} has all ${counted(needed.length, 'right')}` };

  const lacks = [...groupBy(missing, resourceNameOf)]
    .map(([name, group]) => `${group.map(({ verb }) => verb).join(', ')} ${name}`)
    .join('; ');
  const orElse = account ? '' : ' If the workers run as another user, check theirs with --service-account.';
  return {
    result: 'failed',
    message: `${who} may not ${lacks}`,
    fix: `Grant those in the ClusterRole that Evenkeel runs under.${orElse}`,
  };
}

/** As kubectl has it: `ingresses.networking.k8s.io/status`. */
function resourceNameOf({ group, plural }: Right): string {
  return plural.replace(/^[^/]+/, (resource) => qualifiedName({ group, plural: resource }));
}

async function isAllowed(
  connection: ApiConnection,
  { group, plural, verb }: Right,
  account: ObjectRef | undefined,
): Promise<boolean> {
  const [resource, subresource] = plural.split('/');
  const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const reviews = `${kind.toLowerCase()}s`;
  const subject = account && {
    user: `system:serviceaccount:${account.namespace ?? ''}:${account.name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace ?? ''}`],
  };
  const answer = await connection.send({
    action: { verb: 'create', resource: { group: GROUP, plural: reviews } },
    method: 'POST',
    path: `/apis/${GROUP}/v1/${reviews}`,
    body: {
      apiVersion: `${GROUP}/v1`,
      kind,
      spec: { ...subject, resourceAttributes: { group, resource, subresource, verb } },
    },
  });
  return reviewSchema.parse(answer).status.allowed;
}
