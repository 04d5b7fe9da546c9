import { describe, expect, test } from 'vitest';

import { apisixTls } from '../../support/apisix-manifests.js';
import { keyPair, secret, tlsSecret } from '../../support/ingress-manifests.js';
import { apisixWorld, inNamespace } from './apisix-core/world.js';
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
