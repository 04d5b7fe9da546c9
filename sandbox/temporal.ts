import { rmSync } from 'node:fs';

import { HOST, reservePort } from './ports.js';
import { fetchText } from './probe.js';
import type { SandboxPrograms } from './programs/catalog.js';
import type { Service } from './service.js';
import type { Workspace } from './workspace.js';

export interface TemporalOptions {
  /** Serves the web UI, and takes Temporal's usual ports if they are free. */
  ui?: boolean;
  /** Keeps the database in a file, so that it survives a restart. In memory it is faster. */
  persistTemporal?: boolean;
  /** Dynamic configuration, by key. */
  temporalSettings?: Record<string, number | boolean | string>;
}

export interface Temporal {
  /** `host:port` of the gRPC service. */
  temporalAddress: string;
  temporalNamespace: string;
  uiUrl: string | undefined;
  temporalServer: Service;
  /** Restarts the server with an empty database. */
  wipeTemporal: () => Promise<void>;
}

export async function startTemporal(
  workspace: Workspace,
  programs: SandboxPrograms,
  { ui = false, persistTemporal = false, temporalSettings }: TemporalOptions,
): Promise<Temporal> {
  const port = await reservePort(ui ? 7233 : undefined);
  const httpPort = await reservePort();
  const uiPort = ui ? await reservePort(8233) : undefined;
  const uiUrl = uiPort === undefined ? undefined : `http://${HOST}:${uiPort}`;
  const temporalNamespace = 'default';
  const database = workspace.path('temporal.db');
  const settings = { 'frontend.enableServerVersionCheck': false, ...temporalSettings };

  const temporalServer = workspace.service({
    name: 'temporal',
    file: programs.temporal,
    args: [
      'server',
      'start-dev',
      `--ip=${HOST}`,
      `--port=${port}`,
      `--http-port=${httpPort}`,
      uiPort === undefined ? '--headless' : `--ui-port=${uiPort}`,
      ...(persistTemporal ? [`--db-filename=${database}`, '--sqlite-pragma=synchronous=OFF'] : []),
      ...Object.entries(settings).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
    ],
    probe: async () => {
      await fetchText(`http://${HOST}:${httpPort}/api/v1/namespaces/${temporalNamespace}/workflow-count`);
      if (uiUrl) await fetchText(uiUrl);
    },
  });
  await temporalServer.start();

  async function wipeTemporal(): Promise<void> {
    await temporalServer.kill();
    for (const suffix of ['', '-journal', '-wal', '-shm']) rmSync(database + suffix, { force: true });
    await temporalServer.start();
  }

  return { temporalAddress: `${HOST}:${port}`, temporalNamespace, uiUrl, temporalServer, wipeTemporal };
}
