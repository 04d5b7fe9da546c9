import fc from 'fast-check';
import { expect, test } from 'vitest';

import { checkOwner } from '../../../controllers/ingress/gateway/activities/check-owner.js';
import { gatewayContext } from '../../support/gateway-context.js';
import { keyOf } from '../../chaos/manifests.js';
import { ingress, ingressClass, workload } from '../../support/ingress-manifests.js';
import { anyText } from './any-text.js';
import { MemoryCluster } from './memory-cluster.js';

const prefixed = (prefix: string, names: string) => names.split(' ').map((name) => prefix + name);

const ANNOTATIONS = [
  ...prefixed('', 'use-regex svc-namespace plugin-config-name csrf-key allowlist-source-range blocklist-source-range'),
  ...prefixed('enable-', 'websocket cors csrf response-rewrite'),
  ...prefixed('upstream-', 'scheme retries connect-timeout read-timeout send-timeout'),
  ...prefixed('http-', 'to-https redirect redirect-code allow-methods block-methods'),
  ...prefixed('rewrite-', 'target target-regex target-regex-template'),
  ...prefixed('cors-allow-', 'origin methods headers'),
  ...prefixed('auth-', 'type uri ssl-verify request-headers upstream-headers client-headers'),
  ...prefixed('response-rewrite-', 'status-code body body-base64 add-header set-header remove-header'),
];

test("any text in an Ingress's annotations is translated, or reported with its cause and a fix", async () => {
  const annotations = fc.dictionary(fc.constantFrom(...ANNOTATIONS), fc.oneof(anyText, fc.constant('true')));
  let reports = 0;
  const property = fc.asyncProperty(annotations, async (annotations) => {
    const cluster = new MemoryCluster();
    const objects = [...workload('web', '10.0.0.1'), ingress('store', { annotations })]
      .map((object) => ({ ...object, metadata: { ...object.metadata, namespace: 'shop' } }))
      .concat(ingressClass('apisix'));
    cluster.publish(new Map(objects.map((object) => [keyOf(object), object])));

    const context = gatewayContext(cluster.client);
    for (const { message, fix } of await checkOwner(context, { kind: 'Ingress', namespace: 'shop', name: 'store' })) {
      reports++;
      expect(message).toMatch(/^[^\n]{10,1000}$/);
      expect(fix).toBeTruthy();
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(reports).toBeGreaterThan(100);
});
