import type { Problem } from '../../../../../../engine/rules/fault.js';
import { isObject, type JsonObject, ownValue } from '../../../../../../engine/rules/json.js';
import { type Secret, secretText } from '../../../../../../engine/rules/kubernetes/core.js';
import { keyOf } from '../../../../../../engine/rules/kubernetes/ref.js';
import { quote } from '../../../../../../engine/rules/text.js';
import type { Cluster } from '../cluster.js';
import { pluginConfigsOf, showKey } from '../references.js';
import type { Ingress, PluginConfig } from '../resources.js';
import type { Plugin, Plugins } from './annotation-plugins.js';
import { ANNOTATION_PREFIX } from './annotations.js';
import { bytesOf, isDeeperThan, largerThan, LIMITS, overLimit, TOO_DEEP } from './limits.js';

/** The plugins of the ApisixPluginConfig that an Ingress names, with their Secrets written in. */
export function configuredPlugins(ingress: Ingress, { pluginConfigs, secrets, classes }: Cluster): Plugins {
  const [key] = pluginConfigsOf(ingress);
  if (key === undefined) return { plugins: [], problems: [] };
  const source = `ApisixPluginConfig ${showKey(key)}`;
  const refuse = (problem: Problem) => ({ plugins: [], problems: [problem] });
  const pluginConfig = pluginConfigs.get(key);
  if (!pluginConfig) {
    const message = `${source}, which annotation ${ANNOTATION_PREFIX}plugin-config-name names, does not exist`;
    return refuse({ reason: 'PluginConfigMissing', message, fix: `Create ${source}, or correct the annotation.` });
  }
  const excess = oversized(pluginConfig);
  if (excess) return refuse(excess);

  const problems: Problem[] = [];
  const invalid = (cause: string, fix: string) =>
    problems.push({ reason: 'InvalidPluginConfig', message: `${source}: ${cause}`, fix });
  const className = pluginConfig.spec?.ingressClassName;
  if (className && !classes.named(className)) {
    invalid(`spec.ingressClassName ${quote(className)} is no class of ours`, 'Name a class of ours, or none.');
  }

  const plugins: Plugin[] = [];
  let bytes = 0;
  for (const [index, { name, enable, config, secretRef }] of (pluginConfig.spec?.plugins ?? []).entries()) {
    if (enable === false) continue;
    const [field, given] = [`spec.plugins[${index}]`, config ?? {}];
    const secretKey = secretRef && keyOf({ namespace: ingress.metadata.namespace, name: secretRef });
    const secret = secretKey ? secrets.get(secretKey) : undefined;
    if (!isObject(given)) {
      invalid(`${field}.config is not an object`, "Write the plugin's settings as a mapping.");
      continue;
    }
    if (secretKey && !secret) {
      problems.push({
        reason: 'PluginSecretMissing',
        message: `${source}: Secret ${showKey(secretKey)}, which ${field}.secretRef names, does not exist`,
        fix: `Create Secret ${showKey(secretKey)}.`,
      });
      continue;
    }
    if (Object.keys(secret?.data ?? {}).length > LIMITS.plugins) {
      return refuse(overLimit(`${source}: the Secret of ${field} has more than ${LIMITS.plugins} keys`));
    }
    const merged = secret ? withSecret(given, secret) : given;
    if (isDeeperThan(merged, LIMITS.depth)) return refuse(overLimit(`${source}: ${field} with its Secret ${TOO_DEEP}`));
    bytes += bytesOf(merged);
    if (bytes > LIMITS.objectBytes) {
      return refuse(overLimit(`${source} with its Secrets ${largerThan(LIMITS.objectBytes)}`));
    }
    plugins.push({ name, config: merged, source });
  }
  return { plugins, problems };
}

/** Whether an ApisixPluginConfig is past a limit by itself, without its Secrets. */
export function oversized({ metadata, spec }: PluginConfig): Problem | undefined {
  const [source, all] = [`ApisixPluginConfig ${keyOf(metadata)}`, spec?.plugins ?? []];
  if (all.length > LIMITS.plugins) return overLimit(`${source} has more than ${LIMITS.plugins} plugins`);
  const used = all.map(({ name, enable, config = null }) => (enable === false ? {} : { name, config }));
  const deep = used.findIndex(({ config = null }) => isDeeperThan(config, LIMITS.depth));
  if (deep >= 0) return overLimit(`${source}: spec.plugins[${deep}].config ${TOO_DEEP}`);
  return bytesOf(used) > LIMITS.objectBytes ? overLimit(`${source} ${largerThan(LIMITS.objectBytes)}`) : undefined;
}

/** The settings by which a plugin keeps someone out. */
const PROTECTIVE_SETTINGS = new Map([
  ['ip-restriction', ['whitelist', 'blacklist']],
  ['cors', ['allow_origins', 'allow_origins_by_regex', 'allow_origins_by_metadata']],
  ['redirect', ['http_to_https']],
  ['fault-injection', ['abort']],
]);

/** A route holds each plugin once, so the later of two replaces the earlier. It must not drop a protection in doing so. */
export function displacedProtections(plugins: readonly Plugin[]): Problem[] {
  const last = new Map(plugins.map((plugin) => [plugin.name, plugin]));
  return plugins.flatMap(({ name, config, source }) => {
    const winner = last.get(name);
    if (!winner || winner.config === config) return [];
    // Two lists of one kind are two answers to one question, but two aborts refuse different requests.
    const isLost = (setting: string) => config[setting] && (setting === 'abort' || !(setting in winner.config));
    const lost = PROTECTIVE_SETTINGS.get(name)?.find(isLost);
    if (!lost) return [];
    return {
      reason: 'InvalidPluginConfig',
      message: `plugin ${name} from ${winner.source} would replace the one from ${source}, and drop its ${lost}`,
      fix: `Configure ${name} in one place.`,
    };
  });
}

function withSecret(config: JsonObject, secret: Secret): JsonObject {
  return Object.keys(secret.data ?? {})
    .sort()
    .reduce((merged, key) => withValue(merged, key.split('.'), secretText(secret, key) ?? ''), config);
}

function withValue(object: JsonObject, [key = '', ...rest]: string[], value: string): JsonObject {
  const inner = ownValue(object, key);
  return { ...object, [key]: rest.length === 0 ? value : withValue(isObject(inner) ? inner : {}, rest, value) };
}
