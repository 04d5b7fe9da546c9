import { once } from 'node:events';
import { createServer, type Server } from 'node:http';

import type { Registry } from 'prom-client';

import { sameJson } from '../../util/json.js';
import { asNoAnswer } from '../clients/http.js';
import { Fault } from '../rules/fault.js';
import { type BindAddress, HEALTH_ADDRESS, METRICS_ADDRESS } from './flags.js';
import type { Readiness } from './readiness.js';
import type { Flag, Settings } from './settings.js';

interface Reply {
  status: number;
  text: string;
  type?: string;
}

type Routes = [path: string, reply: (query: URLSearchParams) => Reply | Promise<Reply>][];

/** Serves the probes and the metrics, and returns a function that stops doing so. */
export async function serveEndpoints(settings: Settings, readiness: Readiness, metrics: Registry): Promise<() => void> {
  const probes: Routes = [
    ['/healthz', () => ({ status: 200, text: 'ok\n' })],
    [
      '/readyz',
      (query) => {
        const { isReady, text } = readiness.report({ allowOutage: query.get('allow') === 'temporal-outage' });
        return { status: isReady ? 200 : 503, text };
      },
    ],
  ];
  const scrapes: Routes = [
    ['/metrics', async () => ({ status: 200, text: await metrics.metrics(), type: metrics.contentType })],
  ];

  const servers = sameJson(settings.get(HEALTH_ADDRESS), settings.get(METRICS_ADDRESS))
    ? [await listen(settings, HEALTH_ADDRESS, [...probes, ...scrapes])]
    : [await listen(settings, HEALTH_ADDRESS, probes), await listen(settings, METRICS_ADDRESS, scrapes)];
  return () => {
    for (const server of servers) server?.close().closeAllConnections();
  };
}

async function listen(
  settings: Settings,
  flag: Flag<BindAddress | undefined>,
  routes: Routes,
): Promise<Server | undefined> {
  const address = settings.get(flag);
  if (!address) return undefined;

  const server = createServer((request, response) => {
    void replyTo(request.url ?? '', routes).then(({ status, text, type = 'text/plain; charset=utf-8' }) =>
      response.writeHead(status, { 'content-type': type }).end(text),
    );
  });
  try {
    await once(server.listen(address.port, address.host), 'listening');
    return server;
  } catch (error) {
    const { code } = asNoAnswer(error);
    const cause = code === 'EADDRINUSE' ? 'the port is taken' : code;
    const message = `--${flag.name}: cannot listen on ${address.host ?? ''}:${address.port}: ${cause}`;
    throw new Fault({ reason: 'InvalidSetting', message });
  }
}

async function replyTo(url: string, routes: Routes): Promise<Reply> {
  const [path, query] = url.split('?');
  try {
    return (
      (await routes.find(([served]) => served === path)?.[1](new URLSearchParams(query))) ?? {
        status: 404,
        text: 'not found\n',
      }
    );
  } catch {
    return { status: 500, text: 'internal error\n' };
  }
}
