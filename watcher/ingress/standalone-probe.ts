import { endpointsOf, readAdminAccess } from '../../clients/apisix/gateways.js';
import { log } from '../../clients/log.js';
import { wait } from '../../clients/wait.js';
import { reportOf } from '../../rules/engine/fault.js';
import { pauseOf } from '../../rules/engine/pause.js';
import { GATEWAY_PROXIES } from '../../rules/ingress/resources.js';
import type { IngressSettings } from '../../rules/ingress/settings.js';
import { parseKey } from '../../rules/kubernetes/ref.js';
import type { WatchContext } from '../engine/context.js';

const PERIOD_MS = 2000;

export interface Probes {
  proxies: () => string[];
  onBlank: (proxy: string, address: string) => void;
}

/** A standalone instance loses everything when it restarts, and no watch says so. Runs until shutdown. */
export async function probeStandalones(
  { reader, signal }: WatchContext,
  settings: IngressSettings,
  { proxies, onBlank }: Probes,
): Promise<void> {
  const probe = async (key: string) => {
    const proxy = await reader.get(GATEWAY_PROXIES, parseKey(key));
    const access = proxy && !pauseOf(proxy, Date.now()) ? await readAdminAccess(reader, proxy, settings) : undefined;
    if (!access || 'reason' in access) return;
    const probes = endpointsOf(access, settings, () => signal).map(async (endpoint) => {
      if ((await endpoint.probe()).isBlank) onBlank(key, endpoint.address);
    });
    await Promise.all(probes);
  };
  // An instance that is down is the next write's business.
  const note = (error: unknown) => log.debug({ cause: reportOf(error).message }, 'could not probe a gateway');

  while (await wait(PERIOD_MS, signal)) await Promise.all(proxies().map((key) => probe(key).catch(note)));
}
