import pMap from 'p-map';
import { z } from 'zod';

import type { ApiConnection } from '../../engine/clients/kubernetes/connection.js';
import { EVENTS, LEASES, NAMESPACES } from '../../engine/rules/kubernetes/core.js';
import { keyOf, type ObjectRef } from '../../engine/rules/kubernetes/ref.js';
import { qualifiedName } from '../../engine/rules/kubernetes/resource.js';
import type { WatchedNamespaces } from '../../engine/rules/kubernetes/watched-namespaces.js';
import type { Controller } from '../../engine/worker/controller.js';
import { distinct, groupBy } from '../../util/collections.js';
import { counted, someOf } from '../../util/text.js';
import type { Finding } from './check.js';

const GROUP = 'authorization.k8s.io';

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

interface Right {
  group: string;
  /** With its subresource, as a Role has it. */
  plural: string;
  verb: string;
  /** Unset when the right is needed in the whole cluster. */
  namespace?: string;
  /** Set when the right is needed on one object only. */
  name?: string;
}

/** Asks the API server about each right, for a ServiceAccount or else for the caller. */
export async function checkRights(
  controller: Controller,
  connection: ApiConnection,
  account: ObjectRef | undefined,
  leaseNamespace: string | undefined,
): Promise<Finding> {
  const { watched } = connection;
  // Without a list of namespaces, the chart keeps the Leases in the namespace of its ServiceAccount.
  const needed = rightsOf(controller, watched, leaseNamespace ?? (watched.names ? undefined : account?.namespace));
  const allowed = await pMap(needed, (right) => isAllowed(connection, right, account), { concurrency: 8 });
  const missing = needed.filter((_right, index) => !allowed[index]);
  const who = account ? `ServiceAccount ${keyOf(account)}` : "this kubeconfig's user";
  if (missing.length === 0) {
    const where = watched.names ? ` for ${someOf(watched.names)}` : '';
    return { result: 'ok', message: `${who} has all ${counted(needed.length, 'right')}${where}` };
  }

  const lacks = [...groupBy(missing, resourceNameOf)].map(([name, rights]) => {
    const namespaces = distinct(rights.flatMap(({ namespace }) => namespace ?? []));
    const where = namespaces.length > 0 ? ` in ${someOf(namespaces)}` : '';
    return `${distinct(rights.map(({ verb }) => verb)).join(', ')} ${name}${where}`;
  });
  const fixes = [
    'Grant those in the Role or ClusterRole that Evenkeel runs under.',
    ...(watched.names ? [] : ['If it watches only some namespaces, name them with --watch-namespaces.']),
    ...(account ? [] : ['If the workers run as another user, check theirs with --service-account.']),
  ];
  return { result: 'failed', message: `${who} may not ${lacks.join('; ')}`, fix: fixes.join(' ') };
}

/** Each right that a controller declares, once for each namespace in which it is needed. */
function rightsOf(
  { rights, kinds, related }: Controller,
  { names }: WatchedNamespaces,
  leaseNamespace?: string,
): Right[] {
  const own = kinds.map(({ resource }) => resource);
  const clusterScoped = [...own, ...related].filter(({ namespaced }) => !namespaced).map(({ plural }) => plural);
  const namespacesFor = (plural: string, verb: string): readonly string[] | undefined => {
    if (plural === LEASES.plural && leaseNamespace !== undefined) return [leaseNamespace];
    if (plural === NAMESPACES.plural && verb === 'patch') return names;
    if (clusterScoped.includes(plural.replace(/\/.*/, ''))) return undefined;
    // The Events of a cluster-scoped object go to `default`.
    const needsDefault = plural === EVENTS.plural && own.some(({ namespaced }) => !namespaced);
    return names && needsDefault ? distinct([...names, 'default']) : names;
  };
  return rights.flatMap(({ group, resources, verbs, resourceNames = [undefined] }) =>
    resources.flatMap((plural) =>
      verbs.flatMap((verb) =>
        (namespacesFor(plural, verb) ?? [undefined]).flatMap((namespace) =>
          resourceNames.map((name) => ({ group, plural, verb, namespace, name })),
        ),
      ),
    ),
  );
}

/** As kubectl has it: `ingresses.networking.k8s.io/status`. */
function resourceNameOf({ group, plural }: Right): string {
  return plural.replace(/^[^/]+/, (resource) => qualifiedName({ group, plural: resource }));
}

async function isAllowed(
  connection: ApiConnection,
  { group, plural, verb, namespace, name: only }: Right,
  account: ObjectRef | undefined,
): Promise<boolean> {
  // To the authorizer, a Namespace lies in the namespace of its own name.
  const name = only ?? (plural === NAMESPACES.plural ? namespace : undefined);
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
      spec: { ...subject, resourceAttributes: { group, resource, subresource, verb, namespace, name } },
    },
  });
  return reviewSchema.parse(answer).status.allowed;
}
