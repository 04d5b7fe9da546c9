import type { Manifest } from '../../sandbox/admin-client.js';
import { KINDS } from '../../sandbox/apisix/objects.js';
import type { ApisixStandIn } from '../../sandbox/apisix/stand-in.js';
import * as make from '../support/ingress-manifests.js';
import type { Sandbox } from '../support/sandbox.js';

export type Shop = ReturnType<typeof shopOn>;

const hostOf = (name: string) => `${name}.shop.example`;

/** A namespace with a class, a proxy and one Ingress of each sort. The namespace is named after the gateway's mode. */
export function shopOn({ cluster }: Sandbox, gateway: ApisixStandIn) {
  const namespace = gateway.mode;
  const ingress = (name: string, { paths = [{}], ...options }: make.IngressOptions = {}) =>
    make.ingress(name, {
      className: namespace,
      paths: paths.map((path) => ({ host: hostOf(name), ...path })),
      ...options,
    });
  async function apply(...manifests: Manifest[]) {
    for (const manifest of manifests)
      await cluster.apply({ ...manifest, metadata: { ...manifest.metadata, namespace } });
  }

  const ingresses = [
    ingress('plain', {
      paths: [{ path: '/' }, { path: '/cart' }, { path: '/health', type: 'Exact' }],
      tls: [{ hosts: [hostOf('plain')], secretName: 'tls' }],
    }),
    ingress('guarded', {
      annotations: {
        'plugin-config-name': 'guard',
        'allowlist-source-range': '198.51.100.0/24',
        'enable-cors': 'true',
      },
    }),
    ingress('policed', { paths: [{ service: 'slow' }] }),
    ingress('wildcard', { paths: [{ host: '*.tenants.example' }] }),
    ingress('fallback', { paths: [{ path: '/app' }], defaultBackend: 'web' }),
    ingress('regex', {
      paths: [{ path: '/v[0-9]+/', type: 'ImplementationSpecific' }],
      annotations: { 'use-regex': 'true' },
    }),
    ...['blocked', 'paused', 'deleted'].map((name) => ingress(name)),
  ];

  return {
    namespace,
    gateway,
    proxy: `GatewayProxy/${namespace}/main`,
    ingresses: ingresses.map(({ metadata }) => `Ingress/${namespace}/${metadata.name}`),
    edit: (name: string, options?: make.IngressOptions) => apply(ingress(name, options)),
    setEndpoint: (address: string) => apply(make.slice('web', [address])),

    async create() {
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
      await cluster.apply(make.ingressClass(namespace, { namespace, name: 'main' }));
      const spec = {
        statusAddress: ['203.0.113.10'],
        plugins: [{ name: 'prometheus', enabled: true }],
        pluginMetadata: { 'http-logger': { log_format: { host: '$host' } } },
      };
      await apply(
        ...make.workload('web', '192.0.2.1'),
        ...make.workload('slow', '192.0.2.2'),
        make.tlsSecret('tls', make.keyPair(hostOf('plain'))),
        make.secret('guard', { header: 'x-key' }),
        make.pluginConfig('guard', [{ name: 'key-auth', enable: true, secretRef: 'guard' }]),
        make.routePolicy('beta', ['policed'], { priority: 5, vars: [['http_x_beta', '==', 'yes']] }),
        make.trafficPolicy('patient', ['slow'], { retries: 2, timeout: { read: '90s' } }),
        ...ingresses,
        make.gatewayProxy('main', { mode: gateway.mode, endpoints: gateway.urls, adminKey: gateway.adminKey }, spec),
      );
    },

    /** The addresses that a request would be sent to, or the status that it would get. */
    reach(name: string, path = '/') {
      const { status, nodes } = gateway.route({ host: hostOf(name), path });
      return status === 200 ? nodes.map((node) => node.host).join() : status;
    },

    /** Every object on the gateway, by its kind and its name or else its ID. */
    contents: () =>
      Object.fromEntries(
        KINDS.flatMap((kind) => gateway.list(kind).map((body) => [`${kind}/${body.name ?? body.id}`, body])),
      ),
  };
}
