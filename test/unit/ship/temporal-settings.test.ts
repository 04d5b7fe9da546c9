import { expect, test } from 'vitest';

import { loadTemporalConfig } from '../../../clients/temporal/config.js';
import { createAuthority } from '../../../sandbox/certificates.js';

const authority = createAuthority();
const client = authority.issue({ commonName: 'evenkeel' });
const load = (env: NodeJS.ProcessEnv) => loadTemporalConfig({ TEMPORAL_CONFIG_FILE: '/missing/temporal.toml', ...env });

test('an empty variable counts as unset', () => {
  expect(load({ TEMPORAL_API_KEY: '', TEMPORAL_TLS: '', TEMPORAL_NAMESPACE: '' })).toEqual(load({}));
  expect(load({})).toEqual({ address: '127.0.0.1:7233', namespace: 'default', connectionOptions: {} });
});

test.for([{ TEMPORAL_TLS: 'True' }, { TEMPORAL_TLS: '1' }, { TEMPORAL_API_KEY: 'key' }])('%o turns TLS on', (env) => {
  expect(load(env).connectionOptions.tls).toBeTruthy();
});

test.for([
  [{ TEMPORAL_TLS: 'yes' }, /TEMPORAL_TLS is "yes"/],
  [{ TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert }, /needs both/],
  [{ TEMPORAL_TLS_CLIENT_KEY_DATA: client.key }, /needs both/],
  [{ TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert, TEMPORAL_TLS_CLIENT_KEY_DATA: authority.key }, /not a matching pair/],
  [{ TEMPORAL_TLS_SERVER_CA_CERT_DATA: 'text' }, /CA certificate is not in PEM/],
  [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: '/missing/ca.crt' }, /no such file.*ca\.crt/],
  [{ TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'true' }, /not supported/],
] as const)('a setting that could not do what it says is refused (%#)', ([env, cause]) => {
  expect(() => load(env)).toThrow(cause);
});
