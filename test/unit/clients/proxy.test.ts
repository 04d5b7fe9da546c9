import { expect, test } from 'vitest';

import { proxyFor } from '../../../engine/clients/proxy.js';

// These are decisions alone: nothing connects to any address here.
const PROXY = 'http://proxy.example:3128/';
const choose = (server: string, env: NodeJS.ProcessEnv) => proxyFor(new URL(server), env)?.href;

test.for([
  ['https://api.corp.example', '', true],
  ['https://api.corp.example', '*', false],
  ['https://api.corp.example', 'other, CORP.example ,', false],
  ['https://corp.example', 'corp.example', false],
  ['https://corp.example', '.corp.example', true],
  ['https://api.corp.example', '*.corp.example', false],
  ['https://notcorp.example', 'corp.example', true],
  ['https://corp.example:6443', 'corp.example:6443', false],
  ['https://corp.example', 'corp.example:6443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12', true],
  ['https://10.96.0.1', '10.96.0.1:443', false],
  ['https://10.96.0.1', '0.1,10.0.0.0/99,10.0.0.0/,::/0', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['https://169.254.10.10', '', false],
] as const)('%s with NO_PROXY=%j is proxied: %s', ([server, NO_PROXY, isProxied]) => {
  expect(choose(server, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(isProxied ? PROXY : undefined);
});

test("each scheme has its own variable, in either case, and the proxy's own scheme is optional", () => {
  expect(choose('http://api.example', { HTTPS_PROXY: PROXY })).toBeUndefined();
  expect(choose('https://api.example', { HTTP_PROXY: PROXY })).toBeUndefined();
  expect(choose('http://api.example', { http_proxy: 'proxy.example:3128' })).toBe(PROXY);
  expect(choose('https://api.example', { HTTPS_PROXY: '', https_proxy: PROXY, no_proxy: 'other' })).toBe(PROXY);
});

test('a proxy that cannot be used is refused without its password', () => {
  expect(() => choose('https://api.example', { HTTPS_PROXY: 'ftp://dana:hunter2@proxy' })).toThrow(
    /^HTTPS_PROXY is not the address of an http, https or socks5 proxy$/,
  );
});
