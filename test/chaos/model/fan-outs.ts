import type { AdminClient, Manifest } from '../../../sandbox/admin-client.js';
import { keyOf } from '../manifests.js';
import { FOREIGN_LABEL } from '../meddling.js';
import { CROWD, CROWD_NAMESPACES, type Selection, type World } from '../world.js';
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
  const [allParents, allChildren, allNamespaces] = await Promise.all(
    ['ClusterExternalSecret', 'ExternalSecret', 'Namespace'].map((kind) => cluster.list(kind)),
  );
  const [parents, externalSecrets, namespaces] = [allParents, allChildren, allNamespaces].map((objects) =>
    objects.filter(({ metadata }) => !metadata.name.startsWith(CROWD)),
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
  // A rename removes the old child only where the new one exists, so what a blocked namespace keeps depends on timing.
  for (const { parent, namespace } of children.filter(({ isBlocked }) => isBlocked)) {
    for (const { metadata } of externalSecrets) {
      const isOld =
        metadata.ownerReferences?.[0].uid === uids.get(parent) && metadata.name !== world.fanOuts[parent].childName;
      if (!isOld || metadata.namespace !== namespace) continue;
      delete found[`ExternalSecret/${namespace}/${metadata.name}`];
      wanted[`finalizer ces-${parent} on Namespace/${namespace}`] = true;
      for (const facts of [wanted, found]) delete facts[`ClusterExternalSecret/${parent}`].childName;
    }
  }
  const blocked = children.flatMap(({ parent, isBlocked }) => (isBlocked ? `clusterexternalsecret/${parent}` : []));
  return { differences: [...differencesOf(wanted, found), ...checkCrowd(allChildren, allNamespaces, world)], blocked };
}

function checkCrowd(externalSecrets: Manifest[], namespaces: Manifest[], { crowd }: World) {
  const child = { source: `revision-${crowd.revision}`, hasFinalizer: true };
  const wanted = crowd.hasTypo ? [] : CROWD_NAMESPACES.map((name) => [name, child]);
  const found = namespaces.flatMap(({ metadata: { name, finalizers } }) => {
    const held = externalSecrets.find(({ metadata }) => metadata.namespace === name && metadata.name === CROWD);
    const hasFinalizer = finalizers?.includes(`${PREFIX}ces-${CROWD}`);
    return held || hasFinalizer ? [[name, { source: held?.spec.data[0].remoteRef.key, hasFinalizer }]] : [];
  });
  return differencesOf(Object.fromEntries(wanted), Object.fromEntries(found), "the crowd's child in ");
}
