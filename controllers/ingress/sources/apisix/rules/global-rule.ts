import { distinct } from '../../../../../engine/rules/collections.js';
import type { Problem } from '../../../../../engine/rules/fault.js';
import { parseKey } from '../../../../../engine/rules/kubernetes/ref.js';
import type { GlobalRules } from '../../../gateway/rules/translation.js';
import { ACCEPTED } from '../../shared/rules/conditions.js';
import { isListed } from '../../shared/rules/consent.js';
import { LIMITS } from '../../shared/rules/limits.js';
import type { Cluster } from './cluster.js';
import { ownPlugins } from './plugins.js';
import type { ApisixGlobalRule } from './resources.js';

/** Begins the status message of a rule that is served only because the Go controller served it. */
const TAKEN_OVER = 'Taken over from the Go controller.';

export function globalPluginsOf({ spec }: ApisixGlobalRule): string[] {
  const entries = spec?.plugins?.slice(0, LIMITS.plugins) ?? [];
  return distinct(entries.flatMap(({ name, enable }) => (enable === false ? [] : name)));
}

/** The result holds secret values. */
export function globalRulesOf(rule: ApisixGlobalRule, cluster: Cluster): GlobalRules {
  const refusal = isTakenOver(rule) ? undefined : untrusted(rule, cluster);
  if (refusal) return { plugins: new Map(), isPublishable: false, problems: [refusal] };
  const { plugins, problems } = ownPlugins(rule, 'spec.plugins', rule.spec?.plugins, cluster);
  const configs = new Map(plugins.map(({ name, config }) => [name, config]));
  return {
    plugins: new Map(globalPluginsOf(rule).map((name) => [name, configs.get(name)])),
    isPublishable: problems.length === 0,
    problems,
  };
}

/** A global rule sees and may change every tenant's requests, so it has to come from the gateway's operator. */
function untrusted({ metadata, spec }: ApisixGlobalRule, { classes, settings }: Cluster): Problem | undefined {
  const { namespace = '' } = metadata;
  const home = parseKey(classes.placeNamed(spec?.ingressClassName)?.proxy ?? '').namespace;
  if (namespace === home || isListed(namespace, settings.globalRuleNamespaces)) return undefined;
  return {
    reason: 'GlobalRuleNotAllowed',
    message: `namespace ${namespace} may not add plugins to every route of the gateway`,
    fix: `Move it to the GatewayProxy's namespace, or add ${namespace} to --ingress-global-rule-namespaces.`,
  };
}

/**
 * A takeover must not drop a login that guards the whole gateway, so a rule that the Go controller accepted stays
 * allowed. The status is the record of that, because the rule's author cannot write it and a gateway can be emptied.
 */
function isTakenOver({ status }: ApisixGlobalRule): boolean {
  const { status: isTrue, message = '' } = status?.conditions?.find(({ type }) => type === 'Accepted') ?? {};
  return message.startsWith(TAKEN_OVER) || (isTrue === 'True' && message !== ACCEPTED.message);
}

/** What each status of this rule must begin with, so that the record outlives an edit. */
export function statusPrefixOf(rule: ApisixGlobalRule, cluster: Cluster): string | undefined {
  return isTakenOver(rule) && untrusted(rule, cluster) ? TAKEN_OVER : undefined;
}
