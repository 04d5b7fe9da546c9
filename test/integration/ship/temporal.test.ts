import { writeFileSync } from 'node:fs';

import { describe, expect, onTestFinished, test } from 'vitest';

import { createAuthority } from '../../../sandbox/certificates.js';
import { startForwardProxy } from '../../support/forward-proxy.js';
import { useSandbox } from '../../support/sandbox.js';
import { startTemporalFront } from '../../support/temporal-front.js';
import { startFanOut } from '../../support/one-parent.js';

const sandbox = useSandbox({ crds: ['external-secrets'] });

describe('a secured Temporal', () => {
  const authority = createAuthority('Temporal CA');
  const certificate = authority.issue({ commonName: 'temporal', dnsNames: ['temporal.example'] });
  const file = (text: string) => sandbox.workspace.write(sandbox.uniqueName('pem'), text);

  async function frontWith(options: Partial<Parameters<typeof startTemporalFront>[0]>) {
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

  async function start(env: NodeJS.ProcessEnv) {
    const evenkeel = await sandbox.startEvenkeel({ env });
    onTestFinished(async () => void (await evenkeel.kill()));
    return evenkeel;
  }

  async function converge() {
    await expect.poll((await startFanOut(sandbox)).child).toBeDefined();
    await sandbox.idle();
  }

  test('is reached with mutual TLS through a proxy, and with a rotated certificate', async () => {
    const front = await frontWith({ clientCa: authority.cert });
    const proxy = await startForwardProxy();
    const [first, second] = ['first', 'second'].map((commonName) => authority.issue({ commonName }));
    const [certPath, keyPath] = [file(first.cert), file(first.key)];
    const address = front.address.replace('127.0.0.1', 'temporal.localhost');
    await start({
      ...front.env,
      TEMPORAL_ADDRESS: address,
      HTTPS_PROXY: proxy.url.replace('//', '//dana:p%40ss@'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: certPath,
      TEMPORAL_TLS_CLIENT_KEY_PATH: keyPath,
    });
    const callsBy = (name: string) => front.calls.filter(({ client }) => client === name).map(({ method }) => method);
    await converge();
    expect(callsBy('first')).toEqual(BOTH_CONNECTIONS);
    const tunnel = { target: address, login: 'dana:p@ss' };
    expect(proxy.requests).toEqual([tunnel, tunnel]);

    writeFileSync(certPath, second.cert);
    writeFileSync(keyPath, second.key);
    await expect.poll(() => callsBy('second')).toContain('GetSystemInfo');
    await expect.poll(() => proxy.requests).toHaveLength(4);
    await converge();
    expect(callsBy('second')).toEqual(BOTH_CONNECTIONS);
  });

  test('is reached with an API key, which is never logged, and with its successor once it is revoked', async () => {
    const front = await frontWith({ apiKey: 'key-canary' });
    const path = file('key-canary\n');
    const evenkeel = await start({ ...front.env, TEMPORAL_API_KEY_PATH: path });
    await converge();
    expect(front.calls.map(({ method }) => method)).toEqual(BOTH_CONNECTIONS);
    expect(front.calls.filter(({ isAdmitted }) => !isAdmitted)).toEqual([]);

    front.options.apiKey = 'next-key-canary';
    const parent = await startFanOut(sandbox);
    await expect.poll(async () => (await evenkeel.readyz()).status).toBe(503);
    writeFileSync(path, 'next-key-canary');

    await expect.poll(parent.child).toBeDefined();
    await evenkeel.ready();
    expect(evenkeel.log()).not.toContain('key-canary');
  });

  test('serves changes without its visibility store, and status compares instead of listing', async () => {
    const front = await frontWith({ isUnavailable: (method) => /^(List|Count)Workflow/.test(method) });
    const evenkeel = await start(front.env);
    await converge();
    expect(await evenkeel.metrics()).toMatch(/^evenkeel_unconverged_up 0$[^]*^evenkeel_temporal_up 1$/m);

    const { code, stdout } = await sandbox.evenkeel(['status', '-o', 'json'], { env: front.env });
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      objects: [],
      warnings: [{ message: expect.stringMatching(/runs are left out.*the store is down/) }],
    });

    front.options.isUnavailable = undefined;
    await expect.poll(evenkeel.metrics).toMatch(/^evenkeel_unconverged_up 1$/m);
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
