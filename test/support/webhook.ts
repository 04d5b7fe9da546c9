import { once } from 'node:events';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

import { expect, type TestContext } from 'vitest';

import { createAuthority, LOOPBACK } from '../../sandbox/certificates.js';
import { waitFor } from '../../sandbox/wait.js';
import type { Sandbox } from './sandbox.js';

export type Admission = { deny: string } | { patch: object[] } | undefined;

let certificates;

/** A real admission webhook on loopback, for ExternalSecrets in namespaces with these labels. It ends with the test. */
export async function startWebhook(
  { onTestFinished }: TestContext,
  { cluster, createNamespace, uniqueName }: Sandbox,
  labels: Record<string, string>,
  decide: (request) => Admission | Promise<Admission>,
) {
  if (!certificates) {
    const authority = createAuthority();
    certificates = { authority, pair: authority.issue(LOOPBACK) };
  }
  let probes = 0;
  const server = https.createServer(certificates.pair, async (incoming, outgoing) => {
    const { request, apiVersion, kind } = (await json(incoming)) as Record<string, never>;
    const { uid, dryRun } = request;
    const verdict = dryRun ? void probes++ : await decide(request);
    const response = {
      uid,
      allowed: !(verdict && 'deny' in verdict),
      ...(verdict && 'deny' in verdict && { status: { message: verdict.deny } }),
      ...(verdict && 'patch' in verdict && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(verdict.patch)) }),
    };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const name = `${uniqueName('webhook')}.example.com`;
  const probeLabel = uniqueName('probe');
  const webhook = (webhookName: string, matchLabels: Record<string, string>) => ({
    name: webhookName,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    namespaceSelector: { matchLabels },
    rules: [
      { apiGroups: ['external-secrets.io'], apiVersions: ['*'], resources: ['externalsecrets'], operations: ['*'] },
    ],
    clientConfig: {
      url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      caBundle: btoa(certificates.authority.cert),
    },
  });
  const configuration = await cluster.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name },
    webhooks: [webhook(name, labels), webhook(`probe.${name}`, { [probeLabel]: 'yes' })],
  });
  onTestFinished(async () => {
    await cluster.delete(configuration);
    server.close().closeAllConnections();
  });

  // The API server takes a moment to load the configuration.
  const path = `/apis/external-secrets.io/v1/namespaces/${await createNamespace({ [probeLabel]: 'yes' })}/externalsecrets`;
  const probe = { apiVersion: 'external-secrets.io/v1', kind: 'ExternalSecret', metadata: { name: 'probe' }, spec: {} };
  await waitFor('the webhook', async () => {
    await cluster.request('POST', `${path}?dryRun=All`, probe);
    expect(probes).toBeGreaterThan(0);
  });
  return { name };
}
