import type { Question } from '../../controllers/ingress/gateway/rules/explain/answer.js';
import { selectControllers } from '../../engine/worker/installation.js';
import type { Settings } from '../../engine/worker/settings.js';
import { loadReconciler } from '../cluster.js';
import { usageError } from '../errors.js';
import { show } from '../output.js';
import { plannedCluster } from '../plan/cluster.js';
import { FILENAME, OFFLINE } from '../plan/flags.js';
import { warn } from '../terminal.js';
import { explainView } from '../views/explain.js';

export interface TypedRequest {
  url: string;
  method: string;
  /** Each as `name: value`. */
  headers: string[];
  clientIp?: string;
}

export async function explain(settings: Settings, typed: TypedRequest): Promise<void> {
  const question = questionOf(typed);
  const offline = settings.get(OFFLINE);
  // With an unset variable in `-f "$FILES"`, the live state would pass for the planned one.
  if (!settings.get(FILENAME) && (offline || settings.isOnCommandLine(FILENAME)))
    throw usageError('name the manifests with -f');

  const controllers = selectControllers(settings);
  const reconcilers = await Promise.all(controllers.map((controller) => loadReconciler({ controller }, settings)));
  const ask = reconcilers.find((reconciler) => reconciler.explain)?.explain;
  if (!ask) throw usageError('explain needs the ingress controller, which --controllers leaves out');

  const { reader, stored, notes } = await plannedCluster(settings, controllers);
  const explanation = await ask(question, { reader, stored, offline });
  notes.forEach(warn);
  show(settings, { planned: stored !== undefined, ...explanation }, explainView);
}

/** A URL or a header can hold a credential, so no error repeats one. */
export function questionOf({ url: text, method, headers: lines, clientIp }: TypedRequest): Question {
  const given = text.trim();
  const address = /^[a-z][a-z\d+.-]*:\/\//i.test(given) ? given : `http://${given}`;
  const url = URL.canParse(address) && !given.startsWith('/') ? new URL(address) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw usageError('give an http or https URL with a host, such as https://store.example.com/cart');

  const headers = new Map(url.username ? [['authorization', `Basic ${btoa(`${url.username}:${url.password}`)}`]] : []);
  for (const line of lines) {
    const [, name, value = ''] = /^([\w!#$%&'*+.^`|~-]+):(.*)$/.exec(line.trim()) ?? [];
    if (name === undefined) throw usageError('--header: write each one as "name: value"');
    if (headers.has(name.toLowerCase()))
      throw usageError(`--header: give ${name} once, since gateways differ on which one counts`);
    headers.set(name.toLowerCase(), value.trim());
  }
  return {
    host: headers.get('host') ?? url.host,
    path: url.pathname + url.search,
    method,
    headers: Object.fromEntries(headers),
    scheme: url.protocol.slice(0, -1),
    remoteAddress: clientIp,
    serverName: url.protocol === 'https:' ? url.hostname : undefined,
  };
}
