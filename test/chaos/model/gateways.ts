import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';

import type { AdminClient } from '../../../sandbox/admin-client.js';
import type { Contents } from '../../../sandbox/apisix/contents.js';
import { ALLOWED_RANGE, certificateOf, CSRF_KEY, STAFF_VARS } from '../manifests.js';
import type { Scene } from '../scene.js';
import {
  addressOf,
  type GatewayName,
  GATEWAYS,
  hostOf,
  pluginSecretOf,
  type Protection,
  SHOP,
  STAFF_ONLY,
  statusAddressOf,
  type World,
} from '../world.js';
import { differencesOf, type Facts } from './facts.js';

/** The ID of the objects that someone else keeps on each gateway. */
export const FOREIGN_ID = 'someone-elses';

const idOf = (name: string) => crc32(name).toString(16);
const fingerprint = (pem: string) => createHash('sha256').update(pem).digest('hex').slice(0, 8);

export function pluginsOf(protection: Protection, world: World) {
  return {
    none: {},
    key: { 'key-auth': {} },
    allowlist: { 'ip-restriction': { whitelist: [ALLOWED_RANGE] } },
    csrf: { csrf: { key: CSRF_KEY } },
    'plugin config': { 'key-auth': { header: pluginSecretOf(world) } },
    misspelt: { 'no such plugin': {} },
  }[protection];
}

/** By `kind/id`. */
export function wantedObjects(world: World, gateway: GatewayName) {
  const wanted: Facts = {};
  for (const plugin of world.gateways[gateway].plugins)
    wanted[`global_rules/${plugin}`] = { plugins: { [plugin]: {} } };
  for (const [owner, { className, paths, protection, hasTls }] of Object.entries(world.ingresses)) {
    if (className !== gateway) continue;
    const hosts = [hostOf(owner)];
    paths.forEach(({ path, service }, index) => {
      const name = `${SHOP}_${owner}_0-${index}`;
      const id = idOf(name);
      const uris = path === '/' ? ['/', '/*'] : [path, `${path}/*`];
      const nodes = world.endpoints[service].map((byte) => `${addressOf(service, byte)}:8080`).sort();
      wanted[`upstreams/${id}`] = { name, nodes, retries: world.retries[service] };
      wanted[`services/${id}`] = { name, owner, hosts, upstream: id };
      const policy = owner === STAFF_ONLY && { vars: STAFF_VARS, priority: world.priorities[0] };
      wanted[`routes/${id}`] = { name, owner, uris, service: id, plugins: pluginsOf(protection, world), ...policy };
    });
    const { cert, key } = certificateOf(world.certificate);
    if (hasTls) wanted[`ssls/${idOf(`Ingress_${SHOP}_${owner}_0`)}`] = { owner, hosts, pair: fingerprint(cert + key) };
  }
  return wanted;
}

export const ownerOf = (body) => body.labels?.['k8s/name'];

const SUMMARIES = {
  global_rules: ({ plugins }) => ({ plugins }),
  upstreams: ({ name, nodes, retries }) => ({
    name,
    retries,
    // The gateway may list an empty array as an empty object.
    nodes: Object.values<{ host: string; port: number }>(nodes)
      .map(({ host, port }) => `${host}:${port}`)
      .sort(),
  }),
  services: (body) => ({ name: body.name, owner: ownerOf(body), hosts: body.hosts, upstream: body.upstream_id }),
  routes: (body) => {
    const { name, uris, service_id: service, plugins = {}, vars, priority } = body;
    return { name, owner: ownerOf(body), uris, service, plugins, vars, priority: priority || undefined };
  },
  ssls: (body) => ({ owner: ownerOf(body), hosts: body.snis, pair: fingerprint(body.cert + body.key) }),
};

function foundObjects(instance: Contents): Facts {
  return Object.fromEntries(
    Object.entries(SUMMARIES).flatMap(([kind, summarize]) =>
      instance
        .list(kind)
        .filter(({ id }) => id !== FOREIGN_ID)
        .map((body) => [`${kind}/${body.id}`, summarize(body)]),
    ),
  );
}

export async function checkGateways(cluster: AdminClient, gateways: Scene['gateways'], world: World) {
  const wanted = Object.entries(world.ingresses).map(([name, { className }]) => [
    name,
    className === 'other' ? [] : [{ ip: statusAddressOf(className) }],
  ]);
  const found = (await cluster.list('Ingress')).map(({ metadata, status }) => [
    metadata.name,
    status.loadBalancer.ingress ?? [],
  ]);
  return [
    ...differencesOf(Object.fromEntries(wanted), Object.fromEntries(found), 'the address of Ingress '),
    ...GATEWAYS.flatMap((name) =>
      gateways[name].endpoints.flatMap((instance, index) =>
        differencesOf(wantedObjects(world, name), foundObjects(instance), `gateway ${name} #${index}: `),
      ),
    ),
  ];
}
