import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { checkServerIdentity } from 'node:tls';

import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';

import { KEEP_ALIVE, keepAliveAgent } from '../http.js';
import { hostOf } from '../proxy.js';

export type Transport = { agent: Agent | false } & Pick<RequestOptions, 'servername' | 'checkServerIdentity'>;

/** The request options that lead to a server, through a proxy if there is one. */
export function agentFor(
  server: URL,
  proxy: URL | undefined,
  { keepAlive, servername }: { keepAlive: boolean; servername?: string },
): Transport {
  if (!proxy) return { agent: keepAlive && keepAliveAgent(server), servername };
  return {
    agent: proxyAgent(server, proxy, keepAlive ? KEEP_ALIVE : {}),
    servername,
    // In a tunnel to an IP address, Node would hold the certificate against the proxy's name.
    checkServerIdentity: (_name, certificate) => checkServerIdentity(servername ?? hostOf(server), certificate),
  };
}

function proxyAgent(server: URL, proxy: URL, options: Partial<typeof KEEP_ALIVE>): Agent {
  // As with kubectl, a SOCKS proxy resolves the server's name, which this machine may not know.
  if (proxy.protocol.startsWith('socks')) return new SocksProxyAgent(proxy.href.replace(/^\w+/, 'socks5h'), options);
  return server.protocol === 'https:' ? new HttpsProxyAgent(proxy, options) : new HttpProxyAgent(proxy, options);
}
