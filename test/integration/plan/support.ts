import { dump } from 'js-yaml';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { gatewayProxy, ingressClass, workload } from '../../support/ingress-manifests.js';
import type { Sandbox } from '../../support/sandbox.js';

function toYaml(objects: object[]) {
  return objects.map((object) => dump(object, { noRefs: true })).join('---\n');
}

export function writeManifests(sandbox: Sandbox, manifests: object[] | string) {
  const text = typeof manifests === 'string' ? manifests : toYaml(manifests);
  return sandbox.workspace.write(`${sandbox.uniqueName('manifests')}.yaml`, text);
}

/** Runs `evenkeel plan -o json` with no Temporal server to find. */
export async function plan(sandbox: Sandbox, args: string[], env = {}) {
  const options = { env: { TEMPORAL_ADDRESS: '127.0.0.1:1', ...env } };
  const { code, stdout, stderr } = await sandbox.evenkeel(['plan', '-o', 'json', ...args], options);
  if (stdout === '') throw new Error(`plan exited with ${code}: ${stderr}`);
  const report = JSON.parse(stdout);
  return { code, stdout, stderr, report, changes: report.objects.flatMap(({ changes }) => changes) };
}

export const namespace = (name: string, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

export const clusterExternalSecret = (name: string, { key = 'first', annotations = {}, template = {} } = {}) => ({
  apiVersion: 'external-secrets.io/v1',
  kind: 'ClusterExternalSecret',
  metadata: { name, annotations },
  spec: {
    namespaceSelectors: [{ matchLabels: { wants: name } }],
    externalSecretSpec: {
      secretStoreRef: { kind: 'ClusterSecretStore', name: 'vault' },
      target: { template },
      data: [{ secretKey: 'token', remoteRef: { key } }],
    },
  },
});

/** What the controllers may do, less every verb that writes or watches. */
export function readOnlyKubeconfig(sandbox: Sandbox) {
  const rules = EVENKEEL.controllers
    .flatMap(({ rights }) => rights)
    .map(({ group, resources, verbs }) => ({
      apiGroups: [group],
      resources,
      verbs: verbs.filter((verb) => verb === 'get' || verb === 'list'),
    }))
    .filter(({ verbs }) => verbs.length > 0);
  return sandbox.serviceAccountKubeconfig({ rules });
}

/** A namespace with a gateway, a class named after it, and a workload `web`. */
export function siteManifests(name: string, { urls, adminKey, mode }) {
  return [
    namespace(name),
    gatewayProxy('main', { endpoints: urls, adminKey, mode }, { statusAddress: ['203.0.113.10'] }),
    ingressClass(name, { namespace: name, name: 'main' }),
    ...workload('web', '10.1.0.4'),
  ];
}
