import { describe, expect, test, type TestContext } from 'vitest';

import { comparing } from '../../../controllers/ingress/gateway/activities/commit.js';
import { endpointsOf } from '../../../controllers/ingress/gateway/clients/gateways.js';
import { plainEdit } from '../../../controllers/ingress/gateway/rules/edit.js';
import { DEFAULT_SETTINGS } from '../../../controllers/ingress/gateway/rules/settings.js';
import type { StandInOptions } from '../../../sandbox/apisix/stand-in.js';
import { startGateway } from '../../support/gateway.js';
import { keyPair } from '../../support/ingress-manifests.js';
import { borrowRealGateway } from '../../support/real-gateway.js';
import { MODES } from './world.js';

const KEY = 'open-sesame';

const consumer = (username: string, plugins: object = { 'key-auth': { key: KEY } }) => ({
  kind: 'consumers',
  id: username,
  body: { username, plugins },
});

const streamRoute = (plugins?: object) => ({
  kind: 'stream_routes',
  id: 'db',
  body: { id: 'db', server_port: 9100, ...(plugins && { plugins }) },
});

const deletion = ({ kind, id }) => ({ kind, id });

/** A client of the stand-in, or of the real gateway if the environment names one that is of this release and mode. */
async function connect(context: TestContext, { mode = 'apisix', version = '3.18.0', stream = true }: StandInOptions) {
  const real = await borrowRealGateway(context);
  const isAlike =
    real?.mode === mode &&
    (mode !== 'apisix' || real.hasStreamMode === stream) &&
    (await real.send('GET', 'routes')).headers.server === `APISIX/${version}`;
  const { url, adminKey } = isAlike ? real : await startGateway({ mode, version, stream }, context);
  const access = { mode, addresses: [url], adminKey, tlsVerify: true };
  const [client] = endpointsOf(access, { ...DEFAULT_SETTINGS, gatewayTimeoutMs: 180_000 }, () => undefined);

  /** Makes each write an edit of its own, and waits until the gateway has loaded what it took. */
  async function commit(...writes) {
    const reading = await client.read();
    const edits = writes.map((write) =>
      plainEdit('routes', write.id, [{ ...write, held: reading.held[write.kind].get(write.id) }]),
    );
    const { done, rejected, failed } = await client.commit(edits, reading, Date.now());
    if (isAlike) await real.settle();
    const causes = (rejections) => rejections.map(({ refusal }) => refusal.cause);
    return { done: done.map(({ subject }) => subject), rejected: causes(rejected), failed: causes(failed) };
  }

  async function holds({ kind, id, body }) {
    const { held } = await client.read();
    return comparing(client, (comparer) => comparer.same(kind, held[kind].get(id), body));
  }
  return { client, commit, holds };
}

describe.for(MODES)('in mode %s', (mode) => {
  test.for(['3.13.0', '3.16.0', '3.18.0'])('%s gives back what the APISIX kinds write', async (version, context) => {
    const { commit, holds } = await connect(context, { mode, version });
    const { cert, key } = keyPair('a.example');
    const writes = [
      consumer('ann', { 'jwt-auth': { key: 'ann', secret: KEY }, 'limit-count': { count: 1, time_window: 1 } }),
      { kind: 'upstreams', id: 'u', body: { id: 'u', nodes: [], tls: { client_cert: cert, client_key: key } } },
      { kind: 'ssls', id: 's', body: { id: 's', snis: ['a.example'], cert, key, client: { ca: cert } } },
      ...(mode === 'apisix' || version !== '3.13.0' ? [streamRoute({ 'ip-restriction': { whitelist: ['::1'] } })] : []),
    ];
    expect((await commit(...writes)).done).toHaveLength(writes.length);
    for (const write of writes) expect(await holds(write), write.kind).toBe(true);
    expect(await holds(consumer('ann', { 'jwt-auth': { key: 'ann', secret: 'rotated' } }))).toBe(false);
  });

  test('consumers are told apart by their usernames', async (context) => {
    const { client, commit } = await connect(context, { mode });
    await commit(consumer('ann'), consumer('bob', {}), consumer('cy', {}));
    await commit(consumer('ann', { 'key-auth': { key: 'rotated' } }), deletion(consumer('bob')));
    const { held } = await client.read({ names: [], ids: [], kinds: ['consumers'] });
    expect([...held.consumers.keys()]).toEqual(['ann', 'cy']);
    expect(held.consumers.get('ann')).toEqual({ username: 'ann', plugins: { 'key-auth': { key: 'rotated' } } });
  });

  test("another consumer's credential is refused for good, and its value is not repeated", async (context) => {
    const { commit } = await connect(context, { mode });
    await commit(consumer('ann'));
    expect((await commit(consumer('bob'))).rejected).toEqual([
      'another consumer on the gateway has the same credential',
    ]);
  });

  test('a credential that moves to another consumer is tried again once it is free', async (context) => {
    const { commit } = await connect(context, { mode });
    await commit(consumer('ann'));
    expect(await commit(consumer('bob'), deletion(consumer('ann')))).toEqual({
      done: ['ann'],
      rejected: [],
      failed: [expect.stringContaining('same credential')],
    });
    expect((await commit(consumer('bob'))).done).toEqual(['bob']);
  });

  test.for([
    ['limit-count', { count: 10 }, 'it needs time_window'],
    ['limit-count', {}, 'it needs count and time_window, or rules'],
    ['ip-restriction', { whitelist: ['::1'], blacklist: ['::2'] }, 'whitelist and blacklist exclude each other'],
  ])('%s with %j is refused because %s', async ([plugin, config, cause], context) => {
    const { commit } = await connect(context, { mode });
    const route = { kind: 'routes', id: 'r', body: { id: 'r', uri: '/', plugins: { [plugin]: config } } };
    expect((await commit(route)).rejected).toEqual([cause]);
  });

  test('a refused credential is named by its field alone', async (context) => {
    const { commit } = await connect(context, { mode });
    const { rejected } = await commit(consumer('ann', { 'hmac-auth': { key_id: 'ann', secret_key: KEY.repeat(30) } }));
    expect(rejected).toEqual(['field secret_key: it is too large']);
  });
});

test('without stream mode there are no stream routes, and only writing one is refused', async (context) => {
  const { client, commit } = await connect(context, { stream: false });
  expect((await client.read({ names: [], ids: [streamRoute()] })).held.stream_routes.size).toBe(0);
  expect(await commit(streamRoute(), consumer('ann'))).toEqual({
    done: ['ann'],
    rejected: [expect.stringContaining('without stream mode')],
    failed: [],
  });
  expect((await commit(deletion(streamRoute()))).done).toEqual(['db']);
});

test('a stream route is refused where a standalone instance would drop it in silence', async (context) => {
  const { commit } = await connect(context, { mode: 'apisix-standalone', version: '3.13.0' });
  expect((await commit(streamRoute())).rejected).toEqual([expect.stringContaining('from 3.14 on')]);
});
