import type { AdminClient } from '../../../sandbox/admin-client.js';
import { keyOf } from '../manifests.js';
import { FOREIGN_LABEL } from '../meddling.js';
import type { Selection, World } from '../world.js';
import { differencesOf, type Facts } from './facts.js';

const PREFIX = 'externalsecrets.external-secrets.io/';
export const CLEANUP_FINALIZER = `${PREFIX}clusterexternalsecret-cleanup`;

function selects(selection: Selection, namespace: string, tier: string) {
  if (selection.by === 'invalid selector') return false;
  if (selection.by === 'name') return selection.namespaces.includes(namespace);
  return (selection.tier === tier) === (selection.by === 'label');
}

/** Before any foreign ExternalSecret is taken into account. */
export function wantedChildren({ fanOuts, namespaces }: World) {
  return Object.entries(fanOuts).flatMap(([parent, { selection, childName, revision }]) =>
    Object.keys(namespaces)
      .filter((namespace) => selects(selection, namespace, namespaces[namespace]))
      .sort()
      .map((namespace) => ({ parent, namespace, name: childName, revision })),
  );
}

/** `blocked` are the runs that should stay open, because a foreign ExternalSecret is in their way. */
export async function checkFanOuts(cluster: AdminClient, world: World) {
  const [parents, externalSecrets, namespaces] = await Promise.all(
    ['ClusterExternalSecret', 'ExternalSecret', 'Namespace'].map((kind) => cluster.list(kind)),
  );
  const uids = new Map(parents.map(({ metadata }) => [metadata.name, metadata.uid]));
  const foreign = new Set(externalSecrets.filter(({ metadata }) => metadata.labels?.[FOREIGN_LABEL]).map(keyOf));
  const children = wantedChildren(world).map((child) => {
    const key = `ExternalSecret/${child.namespace}/${child.name}`;
    return { ...child, key, isBlocked: foreign.has(key) };
  });

  const wanted: Facts = {};
  for (const { key, parent, namespace, revision } of children.filter(({ isBlocked }) => !isBlocked)) {
    wanted[key] = { owner: uids.get(parent), label: String(revision), source: `revision-${revision}` };
    wanted[`finalizer ces-${parent} on Namespace/${namespace}`] = true;
  }
  for (const [name, { childName }] of Object.entries(world.fanOuts)) {
    const where = (isBlocked: boolean) =>
      children.flatMap((child) => (child.parent === name && child.isBlocked === isBlocked ? child.namespace : []));
    const ready = where(true).length === 0 ? 'True' : 'False';
    const status = { childName, provisioned: where(false), failed: where(true), ready };
    wanted[`ClusterExternalSecret/${name}`] = { hasFinalizer: true, ...status };
  }

  const found: Facts = {};
  for (const child of externalSecrets) {
    const { namespace, labels, ownerReferences: [owner] = [] } = child.metadata;
    // Kubernetes empties a terminating namespace, and collects what an owner that was forced out left behind.
    const isCollected = !(namespace in world.namespaces) || (owner && !uids.has(owner.name));
    if (isCollected || (foreign.has(keyOf(child)) && !owner)) continue;
    found[keyOf(child)] = { owner: owner?.uid, label: labels?.revision, source: child.spec.dataFrom[0].extract.key };
  }
  for (const { metadata } of namespaces) {
    for (const finalizer of metadata.finalizers?.filter((each) => each.startsWith(PREFIX)) ?? []) {
      found[`finalizer ${finalizer.slice(PREFIX.length)} on Namespace/${metadata.name}`] = true;
    }
  }
  for (const { metadata, status = {} } of parents) {
    found[`ClusterExternalSecret/${metadata.name}`] = {
      hasFinalizer: metadata.finalizers?.includes(CLEANUP_FINALIZER),
      childName: status.externalSecretName,
      provisioned: status.provisionedNamespaces ?? [],
      failed: status.failedNamespaces?.map(({ namespace }) => namespace) ?? [],
      ready: status.conditions?.find(({ type }) => type === 'Ready')?.status,
    };
  }
  const blocked = children.flatMap(({ parent, isBlocked }) => (isBlocked ? `clusterexternalsecret/${parent}` : []));
  return { differences: differencesOf(wanted, found), blocked };
}
