import { dump, loadAll } from 'js-yaml';
import { expect, test } from 'vitest';

import { EVENKEEL } from '../../cli/evenkeel.js';
import { output } from '../../sandbox/child.js';
import { packagePath } from '../../sandbox/paths.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';
import { temporaryFolder } from '../support/temporary-folder.js';

const ALL_ON = Object.fromEntries(EVENKEEL.controllers.map(({ name }) => [name, { enabled: true }]));

async function helm(command: string, values: object) {
  const { helm: file } = await ensurePrograms(['helm']);
  const args = [...command.split(' '), packagePath('deploy/chart'), '--values=-'];
  return output({ file, args, env: { HOME: temporaryFolder() } }, { input: dump(values) });
}

const valid = { controllers: ALL_ON, temporal: { address: 'temporal:7233' } };
const render = async (values: object, namespace = 'evenkeel') =>
  loadAll(await helm(`template evenkeel --namespace=${namespace}`, values));

test('it passes helm lint', async () => {
  expect(await helm('lint --strict', valid)).toContain('0 chart(s) failed');
});

test('nothing runs until a controller is enabled', async () => {
  expect((await render({})).map(({ kind }) => kind)).toEqual(['Service']);
});

test("the ServiceMonitor finds the metrics' Service, and the PrometheusRule holds the alerts", async () => {
  const monitoring = { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true } };
  const objects = await render({ ...valid, monitoring });
  const [service, monitor, rule] = ['Service', 'ServiceMonitor', 'PrometheusRule'].map((kind) =>
    objects.find((object) => object.kind === kind),
  );

  expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(monitor.spec.endpoints[0].port).toBe(service.spec.ports[0].name);
  expect(rule.spec.groups[0].rules).toContainEqual(expect.objectContaining({ alert: 'EvenkeelDown' }));
});

test('releases of one name in two namespaces share no cluster-wide object', async () => {
  const releases = await Promise.all(['east', 'west'].map((namespace) => render(valid, namespace)));
  const names = releases.flat().flatMap(({ kind, metadata }) => (metadata.namespace ? [] : `${kind}/${metadata.name}`));
  expect(names).toContain('ClusterRole/evenkeel:east:ingress');
  expect(new Set(names).size).toBe(names.length);
});

test('with watchNamespaces, a ClusterRole grants exactly the kinds that have no namespace', async () => {
  const objects = await render({ ...valid, watchNamespaces: ['shop', 'gateway'] });
  const grantedBy = (kind: string) =>
    objects
      .filter((object) => object.kind === kind)
      .flatMap(({ rules }) => rules.flatMap(({ resources }) => resources.map((name) => name.split('/')[0])));
  const clusterScoped = EVENKEEL.controllers
    .flatMap(({ kinds, related }) => [...kinds.map(({ resource }) => resource), ...related])
    .flatMap(({ namespaced, plural }) => (namespaced ? [] : plural));

  expect(new Set(grantedBy('ClusterRole'))).toEqual(new Set(clusterScoped));
  expect(grantedBy('Role')).toContain('secrets');
});

test('names and labels reach every object, and no label unhooks a pod from its selectors', async () => {
  const objects = await render({
    ...valid,
    nameOverride: 'keel',
    fullnameOverride: 'edge',
    commonLabels: { team: 'platform', 'app.kubernetes.io/instance': 'other' },
    podLabels: { team: 'pods', 'app.kubernetes.io/name': 'other' },
    serviceAccount: { name: 'robot' },
    networkPolicy: { enabled: true },
    topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' }],
  });
  const only = (kind: string) => objects.find((object) => object.kind === kind);
  const { selector, template } = only('Deployment').spec;

  for (const { kind, metadata } of objects) {
    expect(metadata.name).toMatch(kind === 'ServiceAccount' ? /^robot$/ : /^edge/);
    expect(metadata.labels).toMatchObject({ team: 'platform', 'app.kubernetes.io/name': 'keel' });
  }
  expect(template.metadata.labels).toMatchObject({ ...selector.matchLabels, team: 'pods' });
  expect(template.metadata.labels).toMatchObject(only('NetworkPolicy').spec.podSelector.matchLabels);
  expect(template.spec.topologySpreadConstraints).toMatchObject([{ topologyKey: 'zone', labelSelector: selector }]);
  expect([template.spec.serviceAccountName, only('ClusterRoleBinding').subjects[0].name]).toEqual(['robot', 'robot']);
});

test('the account and its rights can be left to the operator', async () => {
  const objects = await render({ ...valid, rbac: { create: false }, serviceAccount: { create: false, name: 'own' } });
  expect(objects.map(({ kind }) => kind).sort()).toEqual(['Deployment', 'PodDisruptionBudget', 'Service']);
});

test.for([
  [{ controllers: ALL_ON }, /set temporal\.address/],
  [{ ...valid, controllers: { ingres: { enabled: true } } }, /ingres/],
  [{ ...valid, settings: { 'max-deletion': 5 } }, /max-deletion\b/],
  [{ ...valid, serviceAccount: { create: false } }, /serviceAccount\.name/],
  [{ ...valid, watchNamespaces: ['a,b'] }, /watchNamespaces/],
  [{ ...valid, replicas: 'two' }, /replicas/],
  [{ ...valid, settings: { shadow: true } }, /settings\.shadow/],
] as const)('a bad value is refused by name (%#)', async ([values, name]) => {
  await expect(render(values)).rejects.toThrow(name);
});
