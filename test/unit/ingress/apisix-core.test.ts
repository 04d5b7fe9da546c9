import { describe, expect, test } from 'vitest';

import { ApiError } from '../../../engine/clients/kubernetes/errors.js';
import { apisixTls } from '../../support/apisix-manifests.js';
import { ingress, keyPair, secret, slice, tlsSecret, workload } from '../../support/ingress-manifests.js';
import { apisixWorld, faultsOf, inNamespace, PODS, route, rule } from './apisix-core/world.js';
import { HOST } from './world.js';

const secretsIn = (namespace: string) =>
  inNamespace(
    namespace,
    tlsSecret('pair', keyPair(HOST, namespace)),
    secret('ca', { 'ca.crt': keyPair(namespace).cert }),
  );
const SECRETS = [...secretsIn('shop'), ...secretsIn('vault')];

function tls(name: string, { namespace = 'shop', hosts = [HOST], checksClients = true } = {}) {
  const client = checksClients ? { caSecret: { name: 'ca', namespace } } : undefined;
  return inNamespace(namespace, apisixTls(name, { hosts, secret: { name: 'pair', namespace }, client }));
}

/** Whose certificates the gateway has for the host, and whether they check clients. */
const certificatesOn = (gateway) =>
  gateway
    .list('ssls')
    .filter(({ snis }) => snis.includes(HOST))
    .map(({ labels, client }) => `${labels['k8s/namespace']}/${labels['k8s/name']} ${client ? 'checks' : 'open'}`);

const site = (name = 'site', host = HOST) =>
  ingress(name, { paths: [{ host, path: `/${name}`, service: 'a' }], tls: [{ hosts: [host], secretName: 'pair' }] });

/** Makes the API server answer lists of a kind with an error, until the result is called. */
function failLists(cluster, kind: string, status = 500) {
  const pages = cluster.pages.bind(cluster);
  cluster.pages = (resource, options) => {
    if (resource.kind === kind) throw new ApiError({ verb: 'list', resource }, { status, headers: {}, text: '' });
    return pages(resource, options);
  };
  return () => (cluster.pages = pages);
}

describe('a served host', () => {
  test.for([
    [false, 'shop/own open'],
    [true, 'shop/own checks'],
  ])(
    "is not taken by another namespace's older check of clients (own check: %s)",
    async ([checksClients, served], t) => {
      const { sync, gateway, accepted } = await apisixWorld(t);
      await sync(
        SECRETS,
        tls('old', { namespace: 'vault', hosts: ['vault.example.org'] }),
        tls('own', { checksClients }),
      );
      await sync(tls('old', { namespace: 'vault', hosts: ['vault.example.org', HOST] }));
      expect([certificatesOn(gateway), accepted('ApisixTls', 'old', 'vault')]).toEqual([[served], 'Conflicted']);
    },
  );

  test("goes to its own namespace's check of clients, although another's is older", async (t) => {
    const { sync, gateway } = await apisixWorld(t);
    const elsewhere = { hosts: ['other.example.org'] };
    await sync(SECRETS, tls('old', { namespace: 'vault', ...elsewhere }), tls('strict', elsewhere));
    await sync(tls('plain', { checksClients: false }));
    await sync(tls('old', { namespace: 'vault' }), tls('strict'));
    expect(certificatesOn(gateway)).toEqual(['shop/strict checks']);
  });
});

describe('what the gateway holds of an unread kind', () => {
  test('keeps its host while its list fails', async (t) => {
    const { sync, cluster, gateway } = await apisixWorld(t);
    await sync(SECRETS, tls('strict'), site());
    failLists(cluster, 'ApisixTls');
    await sync();
    expect(certificatesOn(gateway)).toEqual(['shop/strict checks']);
  });

  test.for(['whole', 'narrow'])('keeps its host in a %s pass after its CRD is removed', async (pass, t) => {
    const { sync, syncOnly, cluster, gateway } = await apisixWorld(t);
    await sync(SECRETS, tls('strict'), site());
    cluster.remove('ApisixTls', 'strict');
    cluster.serves = async ({ kind }) => kind !== 'ApisixTls';
    await (pass === 'whole' ? sync() : syncOnly('site'));
    expect(certificatesOn(gateway)).toEqual(['shop/strict checks']);
  });

  test('keeps its path from another namespace, and holds up nothing else', async (t) => {
    const { sync, cluster, reach } = await apisixWorld(t);
    const grab = ingress('grab', { paths: [{ host: HOST, path: '/x', type: 'Exact' }] });
    await sync(route('store', rule('x', { match: { hosts: [HOST], paths: ['/x'] } })));
    await sync(inNamespace('vault', workload('web', '192.0.2.66'), grab));
    failLists(cluster, 'ApisixRoute');
    const result = await sync(ingress('new', { paths: [{ path: '/new', service: 'b' }] }));
    expect([reach('/x'), reach('/new'), faultsOf(result)]).toEqual([PODS.a, PODS.b, ['Ingress/vault/grab RouteTaken']]);
  });

  test('is copied to a standalone instance that restarts', async (t) => {
    const { sync, cluster, gateway } = await apisixWorld(t, { mode: 'apisix-standalone', endpoints: 2 });
    await sync(SECRETS, tls('strict'), site());
    failLists(cluster, 'ApisixTls');
    const [restarted] = gateway.endpoints;
    await restarted.restart();
    await sync();
    expect([certificatesOn(restarted), restarted.list('routes').length]).toEqual([['shop/strict checks'], 1]);
  });
});

test.for(['ApisixRoute', 'ApisixTls', 'ApisixGlobalRule'])(
  'endpoints change while the list of %s fails',
  async (kind, t) => {
    const { sync, refresh, cluster, reach } = await apisixWorld(t);
    await sync(SECRETS, tls('strict'), site(), route('store', rule('x')));
    failLists(cluster, kind);
    await sync(slice('a', ['192.0.2.8']));
    expect(reach('/site')).toBe('192.0.2.8');
    cluster.apply(slice('a', ['192.0.2.9']));
    await refresh('site');
    expect(reach('/site')).toBe('192.0.2.9');
  },
);

test('kinds that were never installed hold up nothing, and a narrow pass does not ask about them', async (t) => {
  const { sync, syncOnly, cluster, gateway, reach } = await apisixWorld(t, { mode: 'apisix-standalone' });
  const asked: string[] = [];
  cluster.serves = async ({ kind }) => {
    asked.push(kind);
    return !kind.startsWith('Apisix');
  };
  failLists(cluster, 'ApisixGlobalRule', 403);
  const { problems } = await sync(SECRETS, site());
  expect([problems, reach('/site'), certificatesOn(gateway)]).toEqual([[], PODS.a, ['shop/site open']]);
  asked.length = 0;
  await syncOnly('site');
  expect(asked).toEqual([]);
});
