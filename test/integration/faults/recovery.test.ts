import { beforeAll, describe, test } from 'vitest';

import { ingressClass, workload } from '../../support/ingress-manifests.js';
import type { ApiProxy } from '../../support/api-proxy.js';
import { useSandbox } from '../../support/sandbox.js';
import { ADDRESS, siteWithGateway } from '../ingress/site.js';

// Races too narrow for a few chaos seeds to meet, each in its smallest form. No periodic sweep covers for them.

const sandbox = useSandbox({ crds: ['apisix'] });
let proxy: ApiProxy;

beforeAll(async () => {
  await sandbox.cluster.create(ingressClass('another', undefined, 'example.com/another'));
  proxy = await sandbox.startApiProxy();
  const args = ['--controllers', 'ingress', '--resync-period', '8760h'];
  await sandbox.startEvenkeel({ args, env: { KUBECONFIG: proxy.kubeconfig } });
});

async function servedIngress(context, mode = 'apisix') {
  const site = await siteWithGateway(sandbox, context, { mode });
  await site.apply(workload('web', '192.0.2.1'), site.ingress('shop'));
  await context.expect.poll(() => site.addresses('shop')).toEqual([{ ip: ADDRESS }]);
  await site.idle();
  return site;
}

describe.concurrent('an Ingress that leaves a gateway', () => {
  test('is removed from it, even if it is on another before its run has looked', async (context) => {
    const [old, next] = await Promise.all([servedIngress(context), siteWithGateway(sandbox, context)]);
    const reads = proxy.hold(new RegExp(`^GET .*/${old.namespace}/ingresses/shop$`));
    await old.delete('Ingress', 'shop');
    await old.apply(next.ingress('shop'));
    reads.release();

    await context.expect.poll(() => next.reach('/')).toBe('192.0.2.1');
    await context.expect.poll(() => old.reach('/')).toBe(404);
  });

  test('loses our address, even if its routes were gone before that could be written', async (context) => {
    const site = await servedIngress(context);
    const writes = proxy.fail(new RegExp(`^PATCH .*/${site.namespace}/ingresses/shop/status`), { status: 422 });
    await site.apply(site.ingress('shop', { className: 'another' }));
    await context.expect.poll(() => site.reach('/')).toBe(404);
    writes.remove();

    await context.expect.poll(() => site.addresses('shop')).toBeUndefined();
  });

  test('loses our address, even if the gateway has forgotten it', async (context) => {
    const site = await servedIngress(context, 'apisix-standalone');
    const [instance] = site.gateway.endpoints;
    await instance.down();
    await site.apply(site.ingress('shop', { className: 'another' }));
    await instance.restart();

    await context.expect.poll(() => site.addresses('shop')).toBeUndefined();
  });
});
