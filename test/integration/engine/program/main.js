// A user's program, with the template's controller and some more. It imports only the public surface.
import { CONFIG_MAPS, createProgram, defineController, defineResource, Fault, NAMESPACES, SECRETS, z } from 'evenkeel';

import { sharedConfig } from '../../../../dist/template/src/controller.js';

const namespaced = (group, kind, plural, fields) =>
  defineResource({ group, version: 'v1', kind, plural, namespaced: true, fields });

const APPS = namespaced('example.com', 'App', 'apps', { spec: z.looseObject({ image: z.string().trim() }) });

const app = defineController({
  name: 'app',
  kind: APPS,
  owns: [namespaced('apps', 'Deployment', 'deployments'), SECRETS],
  watches: [{ resource: SECRETS, wakes: ({ metadata }) => [{ namespace: metadata.namespace, name: 'web' }] }],
  async children({ metadata: { name, namespace }, spec }, { cluster }) {
    if (spec.crash) throw new TypeError(`cannot read ${spec.crash}`);
    if (spec.peek) await cluster.list(CONFIG_MAPS);
    const source = spec.secret && (await cluster.get(SECRETS, { namespace, name: spec.secret }));
    if (spec.secret && !source)
      throw new Fault({ reason: 'SecretMissing', message: 'its Secret is missing', lasting: true });

    const container = {
      name,
      image: spec.image,
      ports: [{ containerPort: 80 }],
      resources: { limits: { cpu: '0.5' } },
      args: [],
    };
    const template = {
      metadata: { labels: { app: name } },
      spec: { containers: [container], automountServiceAccountToken: false, hostNetwork: false, volumes: [] },
    };
    return [
      {
        kind: 'Deployment',
        metadata: { name: spec.deployment ?? name, labels: spec.labels },
        spec: { selector: { matchLabels: { app: name } }, template },
      },
      ...(source
        ? [{ kind: 'Secret', metadata: { name: `${name}-copy` }, data: source.data, stringData: { app: name } }]
        : []),
    ];
  },
  status: (_app, { conditions }) => ({ conditions, lastError: null }),
  health: ({ spec }) =>
    spec.image.endsWith(':latest')
      ? [{ reason: 'FloatingTag', message: 'its image has the tag latest', fix: 'Pin a version.' }]
      : [],
});

const SERVICE_ACCOUNTS = namespaced('', 'ServiceAccount', 'serviceaccounts');

const account = defineController({
  name: 'account',
  kind: SERVICE_ACCOUNTS,
  selects: ({ metadata }) => metadata.labels?.registered === 'yes',
  owns: [CONFIG_MAPS],
  children: ({ metadata }) => [{ kind: 'ConfigMap', metadata: { name: `account-${metadata.name}` } }],
  steps: {
    workflows: new URL('./workflows.js', import.meta.url),
    activities: (kube) => ({
      async register({ namespace, name }) {
        const object = await kube.get(SERVICE_ACCOUNTS, { namespace, name });
        if (object && !object.metadata.annotations?.registration) {
          await kube.patchMetadata(SERVICE_ACCOUNTS, object, { annotations: { registration: 'done' } });
        }
      },
    }),
  },
});

const TENANTS = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Tenant',
  plural: 'tenants',
  namespaced: false,
});

const tenant = defineController({
  name: 'tenant',
  kind: TENANTS,
  owns: [NAMESPACES, namespaced('rbac.authorization.k8s.io', 'RoleBinding', 'rolebindings')],
  rights: [
    {
      group: 'rbac.authorization.k8s.io',
      resources: ['clusterroles'],
      verbs: ['bind'],
      resourceNames: ['system:node', 'system:discovery'],
    },
  ],
  children: ({ spec: { namespaces, role = 'system:node', extra } }) =>
    namespaces.flatMap((name) => [
      {
        kind: 'RoleBinding',
        metadata: { namespace: name, name: 'tenant' },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
        ...extra,
      },
      { kind: 'Namespace', metadata: { name } },
    ]),
  status: (_tenant, { children, conditions }) => ({ conditions, kinds: children.map(({ kind }) => kind) }),
});

const rival = defineController({ name: 'rival', kind: APPS, owns: [], children: () => [] });

await createProgram(
  process.env.RIVAL
    ? { controllers: [rival] }
    : { name: 'platform', controllers: [sharedConfig, app, account, tenant] },
).run();
