import type { Manifest } from '../admin-client.js';
import type { Authority } from '../certificates.js';

/** The host of the Ingress in `examples/ingress`. */
export const STORE_HOST = 'store.example.com';

/** The Secret that its `tls` names. The example leaves it out, since it holds a private key. */
export function storeTlsSecret(authority: Authority): Manifest {
  return tlsSecretFor(authority, 'store', STORE_HOST);
}

/** The Secret `<namespace>-tls`. */
export function tlsSecretFor(authority: Authority, namespace: string, host: string): Manifest {
  const { cert, key } = authority.issue({ commonName: host, dnsNames: [host] });
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: `${namespace}-tls` },
    type: 'kubernetes.io/tls',
    stringData: { 'tls.crt': cert, 'tls.key': key },
  };
}
