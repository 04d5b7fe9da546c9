import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

import {
  ingress,
  pluginConfig,
  routePolicy,
  secret,
  slice,
  trafficPolicy,
  workload,
} from '../../support/ingress-manifests.js';
import { createWorld, HOST, MODES } from '../ingress/world.js';
import { anyText } from './any-text.js';

// Objects that the API server accepts and few people write. Each case is one tenant's, in a namespace of its own.

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (levels, wrap, core) => times(levels, () => wrap).reduce((inner, each) => each(inner), core);
const deepObject = (levels) => nested(levels, (inner) => ({ a: inner }), 1);
const deepCondition = (levels) => nested(levels, (inner) => [inner], ['arg_a', '==', '1']);

const host = 'odd.example.com';
const odd = (options = {}) => ingress('odd', { paths: [{ host }], ...options });
const manyPaths = (count) => times(count, (index) => ({ host, path: `/${index}` }));
const configured = (plugins, options = {}) => [
  odd({ annotations: { 'plugin-config-name': 'odd' }, ...options }),
  pluginConfig('odd', plugins),
];
const withSecret = (values) => [...configured([{ name: 'cors', secretRef: 'odd' }]), secret('odd', values)];
const conditioned = (spec) => [odd(), routePolicy('odd', ['odd'], spec)];
const patterned = (path) =>
  odd({ annotations: { 'use-regex': 'true' }, paths: [{ host }, { host, path, type: 'ImplementationSpecific' }] });
const body = (length) => ({ name: 'response-rewrite', config: { body: 'x'.repeat(length) } });

const PAST_A_LIMIT = {
  'a plugin config 6,000 deep': () => configured([{ name: 'cors', config: deepObject(6000) }]),
  'a plugin config of 1 MB': () => configured([body(1_000_000)]),
  '5,000 plugins, each with a Secret': () => configured(times(5000, (at) => ({ name: 'cors', secretRef: `s${at}` }))),
  'a Secret whose key nests 120 deep': () => withSecret({ ['a.'.repeat(120) + 'a']: 'x' }),
  'a Secret of 20,000 keys': () => withSecret(Object.fromEntries(times(20_000, (at) => [`k${at}`, 'x']))),
  'a Secret of 900 kB': () => withSecret({ big: 'x'.repeat(900_000) }),
  'a large plugin on many paths': () => configured([body(200_000)], { paths: manyPaths(50) }),
  'a large annotation on many paths': () => [
    odd({ paths: manyPaths(50), annotations: { 'enable-csrf': 'true', 'csrf-key': 'k'.repeat(200_000) } }),
  ],
  'conditions 6,000 deep': () => conditioned({ vars: [deepCondition(6000)] }),
  '30,000 conditions': () => conditioned({ vars: times(30_000, () => ['arg_a', '==', '1']) }),
  'the largest priority': () => conditioned({ priority: 2 ** 63 }),
  'a health check of 1 MB': () => [
    odd(),
    trafficPolicy('odd', ['web'], { healthCheck: { active: { requestHeaders: [`A: ${'x'.repeat(1_000_000)}`] } } }),
  ],
  '5,000 paths': () => [odd({ paths: manyPaths(5000) })],
  'a path of 100 kB': () => [patterned(`/${'('.repeat(100_000)}`)],
  '5,000 certificates': () => [odd({ paths: [], tls: [...times(5000, () => ({})), { secretName: 'odd' }] })],
};

const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 3 }),
  fc.constantFrom(31, 33, 1001, 9000).map(deepObject),
  fc.constantFrom(29, 33, 1001, 9000).map(deepCondition),
);
const oddKey = fc.constantFrom('allow_origins', '_meta', 'toJSON', 'constructor', '');
const annotation = fc.constantFrom(
  'auth-uri',
  'svc-namespace',
  'plugin-config-name',
  'rewrite-target',
  'use-regex',
  'x',
);

const oddManifests = fc.oneof(
  fc
    .tuple(fc.constantFrom('cors', '__proto__', ''), fc.dictionary(oddKey, oddValue))
    .map(([name, config]) => configured([{ name, config }])),
  fc.array(oddValue, { maxLength: 2 }).map((vars) => conditioned({ vars })),
  fc.dictionary(annotation, anyText).map((annotations) => [odd({ annotations })]),
  anyText.map((text) => [patterned(`/${text}`)]),
  anyText.map((text) => [odd({ paths: [{ host, path: `/${text}` }] })]),
  fc.constantFrom(250, 2000).map((levels) => [patterned(`/${'('.repeat(levels)}${')'.repeat(levels)}`)]),
);

/** A cluster in which one healthy tenant is served, and a way to learn what its next changes cost. */
async function withHealthyTenant(context, mode) {
  const world = await createWorld(context, { mode });
  const { cluster, gateway, sync, syncOnly, refresh, reach } = world;
  await sync(workload('web', '192.0.2.1'), ingress('shop', { paths: [{ host: HOST }] }));

  let [round, reads] = [1, 0];
  for (const method of ['get', 'pages']) {
    const read = cluster[method].bind(cluster);
    cluster[method] = (...args) => (reads++, read(...args));
  }
  return {
    ...world,
    /** The cluster in memory copies a manifest as JSON text, which the deepest do not survive. */
    admit(manifests) {
      for (const { spec, ...rest } of manifests) {
        cluster.apply({ ...rest, metadata: { ...rest.metadata, namespace: 'odd' } });
        cluster.find(rest.kind, rest.metadata.name, 'odd').spec = spec;
      }
      return sync();
    },
    async costOfChanges() {
      const [path, address] = [`/v${++round}`, `192.0.2.${round}`];
      reads = 0;
      gateway.clearRequests();
      cluster.apply(ingress('shop', { paths: [{ host: HOST, path }] }));
      const { faults } = await syncOnly('shop');
      cluster.apply(slice('web', [address]));
      await refresh('shop');
      expect([faults, reach(path)]).toEqual([[], address]);
      return { reads, requests: gateway.requests.length };
    },
  };
}

describe.for(MODES)('in mode %s', (mode) => {
  test.for(Object.keys(PAST_A_LIMIT))('%s blocks its own Ingress alone', async (name, context) => {
    const { admit, costOfChanges, plan, updateStatuses, reach } = await withHealthyTenant(context, mode);
    const before = await costOfChanges();
    const { faults } = await admit(PAST_A_LIMIT[name]());
    expect([faults.map(({ problem }) => problem.reason), reach('/0', host)]).toEqual([['LimitExceeded'], 404]);
    await updateStatuses();
    expect(await costOfChanges()).toEqual(before);
    expect(JSON.stringify(await plan()).length).toBeLessThan(5000);
  });

  test("beside any odd object, another tenant's edit and endpoint change arrive, and cost what they did", async (context) => {
    const { admit, cluster, costOfChanges, plan, updateStatuses } = await withHealthyTenant(context, mode);
    const before = await costOfChanges();
    // A failure names its case by number, since the deepest cannot be printed or shrunk.
    for (const [index, manifests] of fc.sample(oddManifests, { seed: 1, numRuns: 60 }).entries()) {
      const policy = cluster.find('HTTPRoutePolicy', 'odd', 'odd');
      if (policy) policy.spec = {};
      const { outages } = await admit(manifests);
      await updateStatuses();
      await plan();
      expect([outages, await costOfChanges()], `case ${index}`).toEqual([[], before]);
    }
  });
});
