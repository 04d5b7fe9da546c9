import type { Problem } from '../engine/fault.js';
import { diffFields, type PlannedChange } from '../engine/plan.js';
import { quote } from '../text.js';
import type { Comparer } from './compare.js';
import type { Intent } from './decide.js';
import { type Difference, type Edit, isGlobal } from './edit.js';
import { type GatewayKind, textOf, type Write } from './objects.js';
import type { Refusal } from './refusal.js';
import { GATEWAY_REJECTED } from './verdict.js';

const NOUNS: Record<GatewayKind, string> = {
  plugin_configs: 'gateway record',
  global_rules: 'global rule',
  plugin_metadata: 'plugin metadata entry',
  ssls: 'certificate',
  upstreams: 'upstream',
  services: 'service',
  routes: 'route',
};

/** What to do about a refused object, when the gateway names no plugin of an Ingress. */
const FIXES: Record<GatewayKind, string> = {
  plugin_configs: "Check the gateway's error log.",
  global_rules: 'Correct spec.plugins.',
  plugin_metadata: 'Correct spec.pluginMetadata.',
  ssls: 'Check spec.tls and its Secrets.',
  upstreams: 'Check the upstream-* annotations, and any BackendTrafficPolicy on the Service.',
  services: "Check the rule's host.",
  routes: 'Check the path, the annotations, and any HTTPRoutePolicy on the Ingress.',
};

/** Any plugin's settings can hold a credential, so they show their fields but no value. */
const SECRET_FIELDS =
  /^plugins(?:\.[\w-]+|\[.*\])[.[]|^(?:upstream|tls|keys|certs|client|checks\.active\.req_headers)$/;

/** A difference as it may be shown: without any secret value. */
export function describeDifference({ kind, id, body, held }: Difference, comparer: Comparer): PlannedChange {
  const isSecret = (path: string) =>
    SECRET_FIELDS.test(path) ||
    (kind === 'ssls' && (path === 'key' || path === 'cert')) ||
    (kind === 'plugin_metadata' && path !== '' && path !== 'id');
  const name = textOf((body ?? held)?.name);
  const object = { kind: NOUNS[kind], name: name && kind !== 'plugin_metadata' ? `${name} (${id})` : id };
  if (!body) return { action: 'delete', ...object, fields: [] };
  const fields = diffFields(held && comparer.asSent(kind, held, body), body, isSecret);
  return { action: held ? 'update' : 'create', ...object, fields };
}

export interface Rejection {
  edit: Edit;
  write: Write;
  refusal: Refusal;
}

/** Names the annotation or object that a refused write came from. */
export function describeRejection({ edit, write, refusal }: Rejection, intent: Intent | undefined): Problem {
  const { plugin, cause } = refusal;
  const object = `${NOUNS[write.kind]} ${quote(textOf(isGlobal(edit) ? write.id : write.body?.name) || write.id)}`;
  const problem = (what: string, fix: string) => ({
    reason: GATEWAY_REJECTED,
    message: `the gateway refused ${what}: ${cause}`,
    fix,
  });

  if (!write.body) return problem(`to delete ${object}`, 'Remove or repoint whatever else on the gateway uses it.');
  const source = plugin && intent && 'routes' in intent ? intent.routes?.pluginSources.get(plugin) : undefined;
  if (plugin && source) return problem(`plugin ${quote(plugin)}, from ${source}`, `Correct ${source}.`);
  return problem(object, FIXES[write.kind]);
}
