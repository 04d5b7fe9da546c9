import type { AdminClient } from '../../../sandbox/admin-client.js';
import { fileIn } from '../../support/azure.js';
import { PRINCIPAL } from '../manifests.js';
import { clientIdOf, FLEET, passwordOf, SELF_SERVED, type World } from '../world.js';
import { differencesOf, type Facts } from './facts.js';

const SUFFIX = '-azure-json';

export async function checkPools(cluster: AdminClient, world: World) {
  const [pools, secrets] = await Promise.all(
    ['AzureMachinePool', 'Secret'].map((kind) => cluster.list(kind, { namespace: FLEET })),
  );
  const uids = new Map(pools.map(({ metadata }) => [metadata.name, metadata.uid]));

  const wanted: Facts = {};
  for (const [name, identity] of Object.entries(world.pools)) {
    wanted[name] = {
      owners: [uids.get(name)],
      location: world.location,
      useManagedIdentityExtension: identity !== 'None',
      ...(identity === 'None' && { aadClientId: PRINCIPAL.clientId, aadClientSecret: passwordOf(world) }),
      ...((identity === 'red' || identity === 'blue') && { userAssignedIdentityID: clientIdOf(identity) }),
    };
  }
  wanted[SELF_SERVED] = {};

  const found: Facts = {};
  for (const secret of secrets.filter(({ metadata }) => metadata.name.endsWith(SUFFIX))) {
    const name = secret.metadata.name.slice(0, -SUFFIX.length);
    const owners = secret.metadata.ownerReferences?.map(({ uid }) => uid);
    // Kubernetes collects the Secret of a pool that is gone.
    if (owners && !uids.has(name)) continue;
    const file = JSON.parse(fileIn(secret));
    const { location, useManagedIdentityExtension, aadClientId, aadClientSecret, userAssignedIdentityID } = file;
    found[name] = {
      owners,
      location,
      useManagedIdentityExtension,
      aadClientId,
      aadClientSecret,
      userAssignedIdentityID,
    };
  }
  return differencesOf(wanted, found, 'the Secret of pool ');
}
