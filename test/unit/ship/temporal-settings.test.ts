import { expect, test } from 'vitest';

import { loadTemporalConfig } from '../../../engine/clients/temporal/config.js';
import { registrationCommand } from '../../../engine/clients/temporal/search-attributes.js';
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
  [{ TEMPORAL_API_KEY: 'key', TEMPORAL_API_KEY_PATH: '/missing/key' }, /not both/],
  [{ TEMPORAL_API_KEY_PATH: '/missing/key' }, /no such file.*key/],
  [{ TEMPORAL_ADDRESS: 'temporal:7233', HTTPS_PROXY: 'socks5://proxy' }, /needs an http:\/\/ proxy/],
] as const)('a setting that could not do what it says is refused (%#)', ([env, cause]) => {
  expect(() => load(env)).toThrow(cause);
});

test.for([
  [
    'west.a1b2c.tmprl.cloud:7233',
    /^tcld namespace search-attributes add --search-attribute EvenkeelController=Keyword /,
  ],
  ['us-east-1.aws.api.temporal.io:7233', /^tcld /],
  ['temporal.example:7233', /^temporal operator search-attribute create --name EvenkeelController --type Keyword /],
] as const)('the search attributes of %s are registered with a command that works there', ([address, command]) => {
  const given = registrationCommand({ address, namespace: 'west.a1b2c' });
  expect(given).toMatch(command);
  expect(given).toMatch(/ --namespace west\.a1b2c$/);
});
