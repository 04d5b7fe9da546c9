import type { Problem } from 'evenkeel';

import type { JsonObject } from '../../../../util/json.js';
import { quote } from '../../../../util/text.js';
import { askedBy, type Intent } from './intent.js';
import { MOST_LABEL_CHARACTERS } from './objects.js';
import { describeOwner } from './owner.js';
import { mayControlAccess } from './protections.js';
import type { GlobalRules } from './translation.js';
import { GLOBAL_RULE_CONFLICT } from './verdict.js';

// A gateway runs each plugin in one global rule at most, whose ID is the plugin's name.

export interface GlobalRuleContest {
  /** By plugin. A winner with no owner is the GatewayProxy, and one with no body keeps what the gateway has. */
  winners: Map<string, { owner?: string; body?: JsonObject }>;
  conflicts: { plugin: string; owner: string; problem: Problem }[];
  /** The plugins that owners ask for and that may decide who comes in, whether or not they can be written. */
  protections: { plugin: string; owner: string }[];
}

export function isPluginName(name: string): boolean {
  return /^[\w-][\w.-]{0,63}$/.test(name);
}

export function ruleBody(plugin: string, config: JsonObject): JsonObject {
  return { id: plugin, plugins: { [plugin]: config } };
}

/** Holds back rules that the gateway's record could not name, since nothing would ever delete those. */
export function checkedRules(owner: string, rules: GlobalRules): GlobalRules {
  const malformed = [...rules.plugins.keys()].find((name) => !isPluginName(name));
  const invalid = (message: string, fix: string): GlobalRules => ({
    ...rules,
    isPublishable: false,
    problems: [...rules.problems, { reason: 'InvalidGlobalPlugin', message, fix }],
  });
  if (malformed !== undefined) return invalid(`${quote(malformed)} names no plugin`, 'Correct spec.plugins.');
  return owner.length > MOST_LABEL_CHARACTERS
    ? invalid(`its kind, namespace and name have more than ${MOST_LABEL_CHARACTERS} characters`, 'Shorten its name.')
    : rules;
}

export function accessRulesIn(rules: GlobalRules | undefined): string[] {
  return [...(rules?.plugins ?? [])].flatMap(([name, config]) => (mayControlAccess(name, config) ? name : []));
}

/**
 * The GatewayProxy wins a plugin, and then the first of `intents`. Settings are never merged. An owner that cannot be
 * published, or that has no intent, competes only with the rules that it already has.
 * @param ruleOwners Who has each rule now.
 */
export function contestGlobalRules(
  declared: ReadonlyMap<string, JsonObject | undefined>,
  intents: readonly Intent[],
  ruleOwners: ReadonlyMap<string, string>,
): GlobalRuleContest {
  const contest: GlobalRuleContest = { winners: new Map(), conflicts: [], protections: [] };
  const { winners } = contest;
  for (const [plugin, body] of declared) winners.set(plugin, { body });
  const keepRulesOf = (owner: string): void => {
    for (const [plugin, holder] of ruleOwners)
      if (holder === owner && !winners.has(plugin)) winners.set(plugin, { owner });
  };
  for (const holder of ruleOwners.values()) if (!intents.some(({ owner }) => owner === holder)) keepRulesOf(holder);

  for (const intent of intents) {
    const { owner } = intent;
    const rules = intent.action === 'serve' ? intent.globalRules : undefined;
    contest.protections.push(...accessRulesIn(askedBy(intent)?.globalRules).map((plugin) => ({ plugin, owner })));
    if (!rules?.isPublishable) {
      if (intent.action !== 'remove') keepRulesOf(owner);
      continue;
    }
    for (const [plugin, config] of rules.plugins) {
      const winner = winners.get(plugin);
      if (winner) contest.conflicts.push({ plugin, owner, problem: lostPlugin(plugin, winner.owner) });
      else winners.set(plugin, { owner, body: config && ruleBody(plugin, config) });
    }
  }
  return contest;
}

function lostPlugin(plugin: string, winner: string | undefined): Problem {
  const rival = winner === undefined ? 'the GatewayProxy' : describeOwner(winner);
  return {
    reason: GLOBAL_RULE_CONFLICT,
    message: `${rival} already sets the global plugin ${plugin}, so these settings are not applied`,
    fix: 'Configure the plugin in only one place.',
  };
}
