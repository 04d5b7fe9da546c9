import { SECRETS } from '../engine/rules/kubernetes/core.js';
import { metadataOf } from '../engine/rules/kubernetes/resource.js';
import type { Manifest } from '../sandbox/admin-client.js';
import { AzureStandIn } from '../sandbox/azure/stand-in.js';
import { startEvenkeel } from '../sandbox/evenkeel.js';
import { readManifests } from '../sandbox/manifests.js';
import { packagePath } from '../sandbox/paths.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { inParallel, numbered, residentMegabytes, rest, takeTurns, timed } from './measure.js';
import { observe } from './observer.js';
import type { Options } from './options.js';
import { startCapz } from './peers.js';
import { countRuns } from './runs.js';
import { type Contender, FLOOR, NO_RESYNC, type Side, withSides } from './sides.js';

const CAPZ = 'CAPZ, with no lookup';
const PRINCIPAL = {
  tenantId: '11111111-1111-1111-1111-111111111111',
  clientId: '22222222-2222-2222-2222-222222222222',
  password: 'not-a-real-password',
};
/** About the size of an azure.json. */
const FILE = Buffer.alloc(700, 'x').toString('base64');

/** 200 pools that share one identity, created at once. Each round has an identity that no lookup has seen. */
export async function azurePools(options: Options): Promise<Figure[]> {
  const count = Math.ceil(200 * options.scale);
  const time = figure(`${count} new pools, until the last Secret`, 'ms', { side: FLOOR, atMost: 3 });
  const runs = figure('Runs in a round', 'runs', { atMost: 20 });
  const tokens = figure('Token requests in all rounds', 'requests', { atMost: 2 });
  const lookups = figure('Identity lookups in a round', 'requests', { atMost: 1 });
  const memory = figure('Memory with those pools', 'MB');

  const azure = await AzureStandIn.start();
  azure.directory.register(PRINCIPAL);
  const ours: Contender = {
    name: EVENKEEL,
    start: async (stack) => [
      await startEvenkeel(stack, { env: azure.env(stack.workspace.write('azure.pem', azure.ca)), args: NO_RESYNC }),
    ],
  };
  const { capz: file } = options;
  const contenders = [
    ours,
    { name: FLOOR },
    file && { name: CAPZ, start: (stack: Side['stack']) => startCapz(stack, file) },
  ];

  try {
    return await withSides(options, ['cluster-api/current'], contenders, async (sides) => {
      const turns = [];
      for (const side of sides) {
        const createPools = await prepare(side, azure);
        await createPools(count);
        turns.push({ side, createPools });
      }
      await takeTurns(options.rounds, turns, async ({ side, createPools }) => {
        await rest();
        const isOurs = side.name === EVENKEEL;
        const before = { lookups: azure.received('lookup').length, runs: isOurs ? await countRuns(side.stack) : 0 };
        addSample(time, side.name, await createPools(count));
        if (side.name !== FLOOR) addSample(memory, side.name, residentMegabytes(...side.processes));
        await rest();
        if (!isOurs) return;
        addSample(lookups, EVENKEEL, azure.received('lookup').length - before.lookups);
        addSample(runs, EVENKEEL, (await countRuns(side.stack)) - before.runs);
      });
      addSample(tokens, EVENKEEL, azure.received('token').length);
      return [time, runs, tokens, lookups, memory];
    });
  } finally {
    await azure.close();
  }
}

/** Applies the example's cluster, and returns a function that times the creation of more pools in it. */
async function prepare(side: Side, azure: AzureStandIn): Promise<(count: number) => Promise<number>> {
  const { cluster } = side.stack;
  const examples = readManifests(packagePath('examples', 'azure-json'));
  const [machinePool, pool] = examples.splice(-2);
  if (machinePool?.kind !== 'MachinePool' || !pool) throw new Error('the example no longer ends with its two pools');
  for (const manifest of examples) await cluster.apply(manifest);
  const secrets = await observe(side, metadataOf(SECRETS));
  const named = (manifest: Manifest, name: string, more = {}): Manifest => ({
    ...manifest,
    metadata: { ...manifest.metadata, name, ...more },
  });
  let round = 0;

  return async (count) => {
    const providerID = `/subscriptions/s/resourceGroups/g/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes-${++round}`;
    azure.setIdentity(providerID, `client-${round}`);
    // CAPZ's lookup goes to Azure's own hosts, and cannot be pointed at a stand-in.
    const identity =
      side.name === CAPZ
        ? { identity: 'SystemAssigned' }
        : { identity: 'UserAssigned', userAssignedIdentities: [{ providerID }] };
    const spec = {
      location: 'westeurope',
      template: { vmSize: 'Standard_D2s_v5', osDisk: { osType: 'Linux' } },
      ...identity,
    };
    const owners = await inParallel(numbered(`round-${round}`, count), (name) =>
      cluster.create(named(machinePool, name)),
    );

    const createPool = async ({
      apiVersion,
      kind,
      metadata: { name = '', namespace, uid },
    }: Manifest): Promise<void> => {
      await cluster.create({ ...named(pool, name, { ownerReferences: [{ apiVersion, kind, name, uid }] }), spec });
      if (side.name !== FLOOR) return;
      const data = { 'azure.json': FILE, 'control-plane-azure.json': FILE, 'worker-node-azure.json': FILE };
      await cluster.create({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: `${name}-azure-json`, namespace },
        data,
      });
    };
    return timed(() =>
      Promise.all([secrets.next(count, ({ type }) => type === 'ADDED'), inParallel(owners, createPool)]),
    );
  };
}
