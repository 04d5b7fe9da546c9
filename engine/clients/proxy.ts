import { BlockList, isIP } from 'node:net';

import { Fault } from '../rules/fault.js';

/** Loopback and link-local addresses mean something else on the proxy's machine. */
const NEVER_PROXIED = ['127.0.0.0/8', '::1', '169.254.0.0/16', 'fe80::/10'];

/**
 * The proxy that the standard variables name for a server, if any. They are read as Go reads them, so that kubectl,
 * `temporal` and Evenkeel take the same route. The npm libraries for this know no address ranges in `NO_PROXY`.
 */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const isSecure = server.protocol === 'https:';
  const name = isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const read = (variable: string): string => (env[variable] || env[variable.toLowerCase()] || '').trim();
  const proxy = read(name);
  const host = hostOf(server);
  if (!proxy || host === 'localhost') return undefined;

  const port = server.port || (isSecure ? '443' : '80');
  const exceptions = [...NEVER_PROXIED, ...read('NO_PROXY').toLowerCase().split(',')];
  return exceptions.some((entry) => covers(entry.trim(), host, port)) ? undefined : parseProxy(proxy, name);
}

/** A proxy's address may hold a password, so an error names the setting and not its value. */
export function parseProxy(text: string, setting: string): URL {
  const address = text.includes('://') ? text : `http://${text}`;
  if (/^(https?|socks5h?):\/\/[^/]/i.test(address) && URL.canParse(address)) return new URL(address);
  const message = `${setting} is not the address of an http, https or socks5 proxy`;
  throw new Fault({ reason: 'InvalidSetting', message, lasting: true });
}

/** The host name or address, without the brackets that a URL puts around IPv6. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [address = '', prefix] = entry.split('/');
  if (isIP(address)) return isInRange(host, address, prefix);

  const [, name, onlyPort = port] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === undefined || onlyPort !== port) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  // A leading dot covers only the subdomains.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(host: string, address: string, prefix?: string): boolean {
  if (!isIP(host) || isIP(host) !== isIP(address)) return false;
  const [family, bits] = isIP(host) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (prefix !== undefined && (!/^\d+$/.test(prefix) || Number(prefix) > bits)) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix ?? bits), family);
  return range.check(host, family);
}
