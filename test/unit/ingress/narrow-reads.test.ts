import fc from 'fast-check';
import { expect, test, vi } from 'vitest';

import { ingress, keyPair, routePolicy, tlsSecret, workload } from '../../support/ingress-manifests.js';
import { createWorld, HOST } from './world.js';

const HOSTS = [HOST, 'other.example.com'];
const web = workload('web', '192.0.2.1');
const secrets = HOSTS.map((_, index) => tlsSecret(`tls-${index}`, keyPair(...HOSTS.slice(0, index + 1))));

test('an edit and a deletion list neither the Ingresses nor the gateway, even on a crowded host', async (context) => {
  const { sync, syncOnly, cluster, gateway, reach } = await createWorld(context);
  const at = (name, path = `/${name}`) => ingress(name, { paths: [{ host: HOST, path }] });
  await sync(
    web,
    Array.from({ length: 30 }, (_, index) => at(`n${index}`)),
  );
  const pages = vi.spyOn(cluster, 'pages');
  gateway.clearRequests();
  cluster.apply(at('n1', '/moved'));
  cluster.remove('Ingress', 'n2');
  await syncOnly('n1', 'n2');

  expect(['/moved', '/n1', '/n2', '/n10'].map((path) => reach(path))).toEqual(['192.0.2.1', 404, 404, '192.0.2.1']);
  expect(pages.mock.calls.filter(([{ kind }]) => kind === 'Ingress')).toEqual([]);
  expect(gateway.requests.filter(({ path }) => path.split('/').length < 5 && !path.includes('?name='))).toEqual([]);
});

test("a neighbour's certificate that lists no host makes no edit list the Ingresses", async (context) => {
  const { sync, syncOnly, cluster, gateway } = await createWorld(context);
  const secure = (name, secretName) =>
    ingress(name, { paths: [{ path: `/${name}` }], tls: [{ hosts: [`${name}.example.com`], secretName }] });
  const many = Array.from({ length: 30 }, (_, index) => secure(`n${index}`, 'tls-0'));
  await sync(web, secrets, many, ingress('hostless', { tls: [{ secretName: 'tls-0' }] }));
  const pages = vi.spyOn(cluster, 'pages');
  cluster.apply(secure('n1', 'tls-1'));
  await syncOnly('n1');
  expect(gateway.certificate('n1.example.com').cert).toBe(keyPair(...HOSTS).cert);
  expect(pages.mock.calls.filter(([{ kind }]) => kind === 'Ingress')).toEqual([]);
});

test('syncing only what changed leaves a sync of everything nothing to do', async (context) => {
  const path = fc.record({
    host: fc.constantFrom(...HOSTS, undefined),
    path: fc.constantFrom('/', '/a', '/a/b', '/a/.*/c'),
    type: fc.constantFrom('Exact', 'Prefix', 'ImplementationSpecific'),
  });
  const entry = fc.record({ hosts: fc.subarray(HOSTS), secretName: fc.constantFrom('tls-0', 'tls-1', 'absent') });
  const options = fc.record({
    paths: fc.array(path, { maxLength: 2 }),
    tls: fc.array(entry, { maxLength: 2 }),
    defaultBackend: fc.constantFrom('web', undefined, undefined),
    annotations: fc.constantFrom({}, { 'use-regex': 'true' }),
  });
  const edits = fc.sample(fc.tuple(fc.constantFrom('a', 'a.b', 'c', 'd'), fc.option(options, { freq: 4 })), {
    seed: 1,
    numRuns: 60,
  });

  const { sync, syncOnly, cluster } = await createWorld(context);
  await sync(web, secrets, routePolicy('first', ['d'], { priority: 5 }));
  for (const [name, edit] of edits) {
    if (edit) cluster.apply(ingress(name, edit));
    else cluster.remove('Ingress', name);
    await syncOnly(name);
    expect((await sync()).changes, JSON.stringify([name, edit])).toEqual([]);
  }
});
