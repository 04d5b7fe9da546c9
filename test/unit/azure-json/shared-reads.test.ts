import { expect, test } from 'vitest';

import { sharingReads } from '../../../controllers/azure-json/activities/shared-reads.js';
import { SECRETS } from '../../../engine/rules/kubernetes/core.js';

test('those who ask during a read share the next one, even if the first fails', async () => {
  const requests = [];
  const reader = sharingReads({ get: () => new Promise((resolve, reject) => requests.push({ resolve, reject })) });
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
