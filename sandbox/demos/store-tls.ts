import type { Manifest } from '../admin-client.js';
import type { Authority } from '../certificates.js';

/** The host of the Ingress in `examples/ingress`. */
export const STORE_HOST = 'store.example.com';

/** The Secret that its `tls` names. The example leaves it out, since it holds a private key. */
export function storeTlsSecret(authority: Authority): Manifest {
  const { cert, key } = authority.issue({ commonName: STORE_HOST, dnsNames: [STORE_HOST] });
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: 'store', name: 'store-tls' },
    type: 'kubernetes.io/tls',
    stringData: { 'tls.crt': cert, 'tls.key': key },
  };
}
