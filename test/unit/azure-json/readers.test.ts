import { afterEach, expect, test, vi } from 'vitest';

import { BatchReader, coalescingReader } from '../../../controllers/azure-json/activities/readers.js';
import { AZURE_CLUSTERS, POOLS } from '../../../controllers/azure-json/rules/resources.js';
import { secretRefOf } from '../../../controllers/azure-json/rules/secret.js';
import { SECRETS } from '../../../engine/rules/kubernetes/core.js';

const refs = (count: number) => Array.from({ length: count }, (_, index) => ({ namespace: 'team', name: `p${index}` }));
const OAK = { namespace: 'team', name: 'oak' };

/** A namespace in which the first pool alone has a Secret. */
function clusterWith(pools: number) {
  const objects = {
    AzureMachinePool: refs(pools).map((metadata) => ({ metadata })),
    Secret: [{ metadata: secretRefOf(refs(1)[0]), data: { file: 'eA==' } }],
    AzureCluster: [{ metadata: OAK }],
  };
  const requests = [];
  const reader = {
    async get({ kind }, { name }) {
      requests.push(`get ${kind}`);
      return objects[kind].find(({ metadata }) => metadata.name === name);
    },
    async *pages({ kind, metadataOnly }) {
      for (let start = 0; start < objects[kind].length; start += 500) {
        requests.push(`list ${kind}${metadataOnly ? ' metadata' : ''}`);
        yield objects[kind]
          .slice(start, start + 500)
          .map((each) => (metadataOnly ? { metadata: each.metadata } : each));
      }
    },
  };
  return { reader, requests };
}

const namesOf = (ahead, pools) => Promise.all(pools.map(async (ref) => (await ahead.get(POOLS, ref))?.metadata.name));

afterEach(() => void vi.useRealTimers());

test('many pools of a namespace cost a list of each kind, Secrets first, and no value of a Secret is listed', async () => {
  vi.useFakeTimers();
  const { reader, requests } = clusterWith(99);
  const pools = refs(100);
  const ahead = await BatchReader.for(reader, pools);
  expect(await namesOf(ahead, pools)).toEqual([...refs(99).map(({ name }) => name), undefined]);
  const secrets = await Promise.all(pools.map((pool) => ahead.get(SECRETS, secretRefOf(pool))));
  await Promise.all(pools.map(() => ahead.get(AZURE_CLUSTERS, OAK)));

  expect(secrets.flatMap((secret) => secret?.data ?? [])).toEqual([{ file: 'eA==' }]);
  expect(requests).toEqual(['list Secret metadata', 'get Secret', 'list AzureMachinePool', 'get AzureCluster']);
});

test('a list that is far longer than the batch is given up, and proves no pool absent', async () => {
  vi.useFakeTimers();
  const { reader, requests } = clusterWith(5000);
  const pools = refs(5000).slice(-20);
  expect(await namesOf(await BatchReader.for(reader, pools), pools)).toEqual(pools.map(({ name }) => name));
  expect(requests.filter((request) => request === 'list AzureMachinePool')).toHaveLength(1);
});

test('a list that fails fails no pool', async () => {
  const reader = {
    ...clusterWith(20).reader,
    pages() {
      throw new Error('one object is malformed');
    },
  };
  expect(await namesOf(await BatchReader.for(reader, refs(20)), refs(20))).not.toContain(undefined);
});

test('a slow batch goes back to live reads, so that it sees a pause', async () => {
  vi.useFakeTimers();
  const { reader, requests } = clusterWith(1);
  const ahead = await BatchReader.for(reader, []);
  await ahead.get(AZURE_CLUSTERS, OAK);
  vi.advanceTimersByTime(2000);
  await ahead.get(AZURE_CLUSTERS, OAK);
  expect(requests).toEqual(['get AzureCluster', 'get AzureCluster']);
});

test('those who ask during a read share the next one, even if the first fails', async () => {
  const requests = [];
  const reader = coalescingReader({ get: () => new Promise((resolve, reject) => requests.push({ resolve, reject })) });
  const ask = () => reader.get(SECRETS, { namespace: 'team', name: 'stored' });

  const [first, ...later] = [ask(), ask(), ask()];
  requests[0].reject(new Error('outage'));
  await expect(first).rejects.toThrow('outage');
  await expect.poll(() => requests).toHaveLength(2);

  const last = ask();
  const secret = { metadata: { name: 'stored' } };
  requests[1].resolve(secret);
  expect(await Promise.all(later)).toEqual([secret, secret]);
  await expect.poll(() => requests).toHaveLength(3);
  requests[2].resolve(undefined);
  expect(await last).toBeUndefined();
});
