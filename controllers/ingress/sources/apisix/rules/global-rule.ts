import { distinct } from '../../../../../util/collections.js';
import type { GlobalRules } from '../../../gateway/rules/translation.js';
import { LIMITS } from '../../shared/rules/limits.js';
import type { Cluster } from './cluster.js';
import { ownPlugins } from './plugins.js';
import type { ApisixGlobalRule } from './resources.js';
import { isTrusted, trustFix } from './trust.js';

export function globalPluginsOf({ spec }: ApisixGlobalRule): string[] {
  const entries = spec?.plugins?.slice(0, LIMITS.plugins) ?? [];
  return distinct(entries.flatMap(({ name, enable }) => (enable === false ? [] : name)));
}

/** The result holds secret values. */
export function globalRulesOf(rule: ApisixGlobalRule, cluster: Cluster): GlobalRules {
  if (!isTrusted(rule, cluster)) {
    const message = `namespace ${rule.metadata.namespace ?? ''} may not add plugins to every route of the gateway`;
    const problems = [{ reason: 'GlobalRuleNotAllowed', message, fix: trustFix(rule) }];
    return { plugins: new Map(), isPublishable: false, problems };
  }
  const { plugins, problems } = ownPlugins(rule, 'spec.plugins', rule.spec?.plugins, cluster);
  const configs = new Map(plugins.map(({ name, config }) => [name, config]));
  return {
    plugins: new Map(globalPluginsOf(rule).map((name) => [name, configs.get(name)])),
    isPublishable: problems.length === 0,
    problems,
  };
}
