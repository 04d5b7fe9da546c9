import { POOL_NAMES } from './manifests.js';
import type { Random } from './random.js';
import {
  ANCHOR,
  type FanOut,
  GATEWAYS,
  type Ingress,
  type PoolIdentity,
  type Protection,
  type Selection,
  SELF_SERVED,
  SERVICES,
  type World,
} from './world.js';

const TIERS = ['gold', 'silver', 'bronze'];
const FAN_OUT_NAMES = ['registry', 'database'];
/** Those that start with `private` are protected in every version, so an open route to one is never right. */
const INGRESS_NAMES = ['private-a', 'private-b', 'mixed-a', 'mixed-b'];
const PROTECTIONS: Protection[] = ['key', 'allowlist', 'csrf', 'plugin config'];
const IDENTITIES: PoolIdentity[] = ['None', 'SystemAssigned', 'red', 'blue'];
const BACKENDS = SERVICES.filter((name) => name !== ANCHOR);

/** Changes one object, and says how. */
type Edit = (world: World, random: Random) => string;

export function firstWorld(run: string, random: Random): World {
  const anchored = { paths: [{ path: '/', service: ANCHOR }], protection: 'plugin config' as const, hasTls: true };
  const world: World = {
    run,
    namespaces: { [`${run}-${ANCHOR}`]: 'gold' },
    fanOuts: { [ANCHOR]: { selection: { by: 'label', tier: 'gold' }, childName: ANCHOR, revision: 0 } },
    ingresses: Object.fromEntries(GATEWAYS.map((className) => [`${ANCHOR}-${className}`, { ...anchored, className }])),
    endpoints: Object.fromEntries(SERVICES.map((name) => [name, [1]])),
    globalPlugins: { admin: [], standalone: [] },
    certificate: 0,
    pluginSecret: 0,
    pools: { [ANCHOR]: 'red', [SELF_SERVED]: 'None' },
    location: 'westeurope',
    password: 0,
  };
  for (let count = 0; count < 3; count++) addNamespace(world, random);
  for (const name of FAN_OUT_NAMES) world.fanOuts[name] = anyFanOut(name, world, random);
  for (const name of INGRESS_NAMES) world.ingresses[name] = anyIngress(name, random);
  for (const name of POOL_NAMES) world.pools[name] = random.pick(IDENTITIES);
  return world;
}

function teamsOf({ namespaces }: World) {
  return Object.keys(namespaces).filter((name) => !name.endsWith(ANCHOR));
}

function anySelection(world: World, random: Random): Selection {
  return random.chance(0.25)
    ? { by: 'name', namespaces: random.some(teamsOf(world), 1, 3) }
    : { by: random.pick(['label', 'other labels'] as const), tier: random.pick(TIERS) };
}

function anyFanOut(name: string, world: World, random: Random): FanOut {
  return { selection: anySelection(world, random), childName: name, revision: random.between(1, 999) };
}

function anyPaths(random: Random) {
  return random.some(['/a', '/b', '/c'], 1, 3).map((path) => ({ path, service: random.pick(BACKENDS) }));
}

function anyProtection(name: string, random: Random) {
  return name.startsWith('mixed') && random.chance(0.5) ? 'none' : random.pick(PROTECTIONS);
}

function anyIngress(name: string, random: Random): Ingress {
  const [className, hasTls] = [random.pick(GATEWAYS), random.chance(0.5)];
  return { className, paths: anyPaths(random), protection: anyProtection(name, random), hasTls };
}

function addNamespace(world: World, random: Random) {
  const name = `${world.run}-${random.between(0, 36 ** 5).toString(36)}`;
  return `create namespace ${name} in tier ${(world.namespaces[name] = random.pick(TIERS))}`;
}

const editNamespace: Edit = (world, random) => {
  const teams = teamsOf(world);
  const name = random.pick(teams);
  if (random.chance(0.75)) return `move namespace ${name} to tier ${(world.namespaces[name] = random.pick(TIERS))}`;
  if (teams.length <= 3) return addNamespace(world, random);
  delete world.namespaces[name];
  return `delete namespace ${name}`;
};

/** Creates the object if it is absent, and otherwise deletes it or lays one of `changes` over it. */
function editOne<T extends object>(
  kind: string,
  objects: Record<string, T>,
  name: string,
  random: Random,
  { fresh, changes }: { fresh: T; changes: Partial<T>[] },
) {
  if (!objects[name]) return `create ${kind} ${name}: ${JSON.stringify((objects[name] = fresh))}`;
  if (random.chance(0.18)) {
    delete objects[name];
    return `delete ${kind} ${name}`;
  }
  const change = random.pick(changes);
  Object.assign(objects[name], change);
  return `edit ${kind} ${name}: ${JSON.stringify(change)}`;
}

const editFanOut: Edit = (world, random) => {
  const name = random.pick(FAN_OUT_NAMES);
  const fresh = anyFanOut(name, world, random);
  const changes: Partial<FanOut>[] = [
    { selection: fresh.selection },
    { selection: random.chance(0.3) ? { by: 'invalid selector' } : fresh.selection },
    { revision: fresh.revision },
    { childName: random.pick([name, `${name}-b`, `${name}-c`]) },
  ];
  return editOne('ClusterExternalSecret', world.fanOuts, name, random, { fresh, changes });
};

const editIngress: Edit = (world, random) => {
  const name = random.pick(INGRESS_NAMES);
  const fresh = anyIngress(name, random);
  const changes: Partial<Ingress>[] = [
    { paths: fresh.paths },
    { paths: fresh.paths, protection: fresh.protection },
    { protection: random.chance(0.4) ? 'misspelt' : fresh.protection },
    { className: random.pick([...GATEWAYS, 'other'] as const) },
    { hasTls: fresh.hasTls },
  ];
  return editOne('Ingress', world.ingresses, name, random, { fresh, changes });
};

const editEndpoints: Edit = (world, random) => {
  const service = random.pick(BACKENDS);
  world.endpoints[service] = random.some([1, 2, 3, 4, 5], 0, 3);
  return `set the endpoints of ${service} to [${world.endpoints[service]}]`;
};

const editGatewayInputs: Edit = (world, random) => {
  if (random.chance(0.3)) return `renew the certificate (${++world.certificate})`;
  if (random.chance(0.4)) return `rotate the plugin's Secret (${++world.pluginSecret})`;
  const gateway = random.pick(GATEWAYS);
  world.globalPlugins[gateway] = random.some(['prometheus', 'request-id'], 0, 2);
  return `set the global plugins of ${gateway} to [${world.globalPlugins[gateway]}]`;
};

const editPool: Edit = (world, random) => {
  const name = random.pick(POOL_NAMES);
  if (!world.pools[name] || random.chance(0.8)) {
    return `give pool ${name} the identity ${(world.pools[name] = random.pick(IDENTITIES))}`;
  }
  delete world.pools[name];
  return `delete pool ${name}`;
};

const editAzureCluster: Edit = (world, random) =>
  random.chance(0.5)
    ? `rotate the Azure password (${++world.password})`
    : `move the AzureCluster to ${(world.location = random.pick(['westeurope', 'eastus', 'japaneast']))}`;

/** Listed as often as each should be drawn. */
export const EDITS: Edit[] = [
  ...[editNamespace, editNamespace, editFanOut, editFanOut, editFanOut],
  ...[editIngress, editIngress, editIngress, editIngress, editEndpoints, editEndpoints, editGatewayInputs],
  ...[editPool, editPool, editAzureCluster],
];

/** What an invalid object leaves in place depends on timing, so a run ends with none. */
export function mend(world: World) {
  for (const fanOut of Object.values(world.fanOuts)) {
    if (fanOut.selection.by === 'invalid selector') fanOut.selection = { by: 'label', tier: 'gold' };
  }
  for (const ingress of Object.values(world.ingresses)) {
    if (ingress.protection === 'misspelt') ingress.protection = 'key';
  }
  return 'correct every invalid object';
}
