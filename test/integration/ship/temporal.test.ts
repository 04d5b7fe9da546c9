import { describe, expect, onTestFinished, test } from 'vitest';

import { createAuthority } from '../../../sandbox/certificates.js';
import { useSandbox } from '../../support/sandbox.js';
import { startTemporalFront } from '../../support/temporal-front.js';
import { startFanOut } from '../../support/one-parent.js';

const sandbox = useSandbox({ crds: ['external-secrets'] });

describe('a secured Temporal', () => {
  const authority = createAuthority('Temporal CA');
  const certificate = authority.issue({ commonName: 'temporal', dnsNames: ['temporal.example'] });
  const file = (text: string) => sandbox.workspace.write(sandbox.uniqueName('pem'), text);

  async function frontWith(options: { clientCa?: string; apiKey?: string }) {
    const front = await startTemporalFront({ upstream: sandbox.temporalAddress, certificate, ...options });
    onTestFinished(front.close);
    const env = {
      TEMPORAL_ADDRESS: front.address,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: file(authority.cert),
      TEMPORAL_TLS_SERVER_NAME: 'temporal.example',
    };
    return { ...front, env };
  }

  /** The first call is the client's, and the others are those of the worker's native connection. */
  const BOTH_CONNECTIONS = expect.arrayContaining([
    'SignalWithStartWorkflowExecution',
    'PollWorkflowTaskQueue',
    'RespondWorkflowTaskCompleted',
  ]);

  async function convergeWith(env: NodeJS.ProcessEnv) {
    const evenkeel = await sandbox.startEvenkeel({ env });
    await expect.poll((await startFanOut(sandbox)).child).toBeDefined();
    await sandbox.idle();
    await evenkeel.kill();
    return evenkeel;
  }

  test('is reached with mutual TLS', async () => {
    const front = await frontWith({ clientCa: authority.cert });
    const { cert, key } = authority.issue({ commonName: 'evenkeel' });
    await convergeWith({
      ...front.env,
      TEMPORAL_TLS_CLIENT_CERT_PATH: file(cert),
      TEMPORAL_TLS_CLIENT_KEY_PATH: file(key),
    });

    expect(front.calls.map(({ method }) => method)).toEqual(BOTH_CONNECTIONS);
    expect(new Set(front.calls.map(({ client }) => client))).toEqual(new Set(['evenkeel']));
  });

  test('is reached with TLS and an API key, which is never logged', async () => {
    const front = await frontWith({ apiKey: 'key-canary' });
    const evenkeel = await convergeWith({ ...front.env, TEMPORAL_API_KEY: 'key-canary\n' });

    expect(front.calls.map(({ method }) => method)).toEqual(BOTH_CONNECTIONS);
    expect(front.calls.filter(({ isAdmitted }) => !isAdmitted)).toEqual([]);
    expect(evenkeel.log()).not.toContain('key-canary');
  });

  test.for([
    ['a wrong API key', { apiKey: 'right' }, { TEMPORAL_API_KEY: 'key-canary' }, 'TEMPORAL_API_KEY'],
    ['no client certificate', { clientCa: authority.cert }, {}, 'TEMPORAL_TLS'],
    ["a name that is not the server's", {}, { TEMPORAL_TLS_SERVER_NAME: 'other.example' }, 'TEMPORAL_TLS'],
    [
      'a server that another authority vouches for',
      {},
      { TEMPORAL_TLS_SERVER_CA_CERT_PATH: undefined, TEMPORAL_TLS_SERVER_CA_CERT_DATA: createAuthority().cert },
      'TEMPORAL_TLS',
    ],
  ] as const)('leaves Evenkeel unready, with the setting to check, given %s', async ([, demands, env, setting]) => {
    const front = await frontWith(demands);
    const evenkeel = await sandbox.startEvenkeel({
      args: ['--role=watcher'],
      env: { ...front.env, ...env },
      ready: false,
    });

    await expect
      .poll(() => evenkeel.logs())
      .toContainEqual(expect.objectContaining({ server: 'temporal', fix: expect.stringContaining(setting) }));
    expect((await fetch(`${evenkeel.healthUrl}/readyz?allow=temporal-outage`)).status).toBe(503);
    expect(front.calls.filter(({ isAdmitted }) => isAdmitted)).toEqual([]);
    expect(evenkeel.log()).not.toContain('key-canary');
    await evenkeel.kill();
  });
});
