import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { exchange } from '../../../engine/clients/http.js';
import { PLUGIN_NAMES } from '../../../sandbox/apisix/validation/plugin-names.js';
import { createAuthority } from '../../../sandbox/certificates.js';
import { contractFolder, readContract } from '../../support/apisix-contract.js';
import { openGateway, startGateway, type ApisixStandIn } from '../../support/gateway.js';
import { admin } from './admin-client.js';

const RECORDED_HEADERS = ['content-type', 'x-api-version', 'x-digest', 'x-last-modified'];
const CLOSED_PORT = 19599;

test('every answer names the release in its Server header', async () => {
  const gateway = await startGateway({ version: '3.13.0' });
  expect((await admin(gateway, 'GET', 'routes')).headers.server).toBe('APISIX/3.13.0');
});

describe('against the recordings in EVENKEEL_TEST_APISIX_CONTRACT', () => {
  // The recordings name the tests, so without them one test stands for all in the report.
  if (!contractFolder) return void test.skip('the stand-in answers and routes as the recorded gateway did');

  const recording = readContract('admin-api-exchanges.json');
  const pair = createAuthority();
  const placeholders = { '<CERT_A>': pair.cert, '<KEY_A>': pair.key, '<KEY_B>': createAuthority().key };

  const filledIn = (value) =>
    JSON.stringify(value, (_, item) => (typeof item === 'string' && placeholders[item]) || item);

  /** The recorded value, with matchers where a gateway's answer may differ. */
  const expected = (value) =>
    JSON.parse(filledIn(value), (key, item) => {
      if (item === '<ENCRYPTED_KEY>') return expect.stringMatching(/^[A-Za-z\d+/]{64,}=*$/);
      if (!recording.format.volatile.includes(key)) return item;
      return typeof item === 'number' ? expect.any(Number) : expect.stringMatching(/^\d+$/);
    });

  describe.each([
    ['etcd', 'apisix'],
    ['standalone', 'apisix-standalone'],
  ] as const)('answers as the recorded gateway did, %s', (list, mode) => {
    let gateway: ApisixStandIn;
    beforeAll(async () => void (gateway = await openGateway({ mode, adminKey: 'test-admin-key' })));
    afterAll(() => gateway.close());

    const send = ({ method, path, headers, body, bodyText }) =>
      exchange(new URL(gateway.url + path), {
        method,
        headers,
        body: bodyText ?? filledIn(body),
        agent: false,
        timeoutMs: 30_000,
      });

    // Each exchange builds on those before it. Their pauses only let the real gateway's clock and caches move on.
    for (const { name, given = [], etcd, request, response } of recording[list]) {
      test(name, async () => {
        if (etcd) gateway.setEtcd(etcd);
        for (const earlier of given) expect((await send(earlier)).status).toBe(201);
        const { status, headers, text } = await send(request);
        expect({
          status,
          headers: Object.fromEntries(RECORDED_HEADERS.map((header) => [header, headers[header]])),
          ...('body' in response ? { body: JSON.parse(text) } : { bodyText: text }),
        }).toEqual(expected(response));
      });
    }
  });

  describe('routes as the recorded gateway did', () => {
    for (const { name, services = [], routes, requests } of readContract('routing-cases.json').cases) {
      test(name, async () => {
        const gateway = await startGateway();
        const upstreams = [{ id: 'u', nodes: [{ host: '127.0.0.1', port: 19501, weight: 1 }] }];
        for (const [kind, objects] of Object.entries({ upstreams, services, routes })) {
          for (const body of objects)
            expect((await admin(gateway, 'PUT', `${kind}/${body.id}`, body)).status).toBe(201);
        }
        const outcomes = requests.map(({ host, path }) => {
          const destination = gateway.route({ host, path });
          // The stand-in connects to no node, so it cannot find out that one refuses.
          const status = destination.nodes.some(({ port }) => port === CLOSED_PORT) ? 502 : destination.status;
          return { host, path, status, route: status === 200 ? destination.route?.id : null };
        });
        expect(outcomes).toEqual(requests);
      });
    }
  });

  test('knows every plugin that the recorded gateway had loaded', () => {
    expect(PLUGIN_NAMES).toEqual(expect.arrayContaining(Object.keys(readContract('schema.json').plugins)));
  });

  test.each(['apisix', 'apisix-standalone'] as const)(
    "accepting what APISIX's schemas refuse fails the test, in mode %s",
    async (mode) => {
      const gateway = await openGateway({ mode });
      const route = { id: 'r', uri: '/', plugins: { gzip: { comp_level: 'fast' } } };
      if (mode === 'apisix') await admin(gateway, 'PUT', 'routes/r', route);
      else await admin(gateway, 'PUT', 'configs', { routes: [route] }, { headers: { 'x-digest': 'a' } });
      await expect(gateway.close()).rejects.toThrow('routes/r plugin gzip');
    },
  );
});
