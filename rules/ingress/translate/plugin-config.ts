import type { Problem } from '../../engine/fault.js';
import { isObject, type JsonObject, ownValue } from '../../json.js';
import type { Secret } from '../../kubernetes/core.js';
import { keyOf } from '../../kubernetes/ref.js';
import { quote } from '../../text.js';
import { type Cluster, secretText } from '../cluster.js';
import { pluginConfigsOf, showKey } from '../references.js';
import type { Ingress } from '../resources.js';
import type { Plugin, Plugins } from './annotation-plugins.js';
import { ANNOTATION_PREFIX } from './annotations.js';

/** The plugins of the ApisixPluginConfig that an Ingress names, with their Secrets written in. */
export function configuredPlugins(ingress: Ingress, { pluginConfigs, secrets, classes }: Cluster): Plugins {
  const [key] = pluginConfigsOf(ingress);
  if (key === undefined) return { plugins: [], problems: [] };
  const source = `ApisixPluginConfig ${showKey(key)}`;
  const pluginConfig = pluginConfigs.get(key);
  if (!pluginConfig) {
    const message = `${source}, which annotation ${ANNOTATION_PREFIX}plugin-config-name names, does not exist`;
    const fix = `Create ${source}, or correct the annotation.`;
    return { plugins: [], problems: [{ reason: 'PluginConfigMissing', message, fix }] };
  }

  const problems: Problem[] = [];
  const invalid = (cause: string, fix: string) =>
    problems.push({ reason: 'InvalidPluginConfig', message: `${source}: ${cause}`, fix });
  const className = pluginConfig.spec?.ingressClassName;
  if (className && !classes.named(className)) {
    invalid(`spec.ingressClassName ${quote(className)} is no class of ours`, 'Name a class of ours, or none.');
  }

  const plugins: Plugin[] = [];
  for (const [index, { name, enable, config, secretRef }] of (pluginConfig.spec?.plugins ?? []).entries()) {
    if (enable === false) continue;
    const given = config ?? {};
    const secretKey = secretRef && keyOf({ namespace: ingress.metadata.namespace, name: secretRef });
    const secret = secretKey ? secrets.get(secretKey) : undefined;
    if (!isObject(given)) {
      invalid(`spec.plugins[${index}].config is not an object`, "Write the plugin's settings as a mapping.");
    } else if (secretKey && !secret) {
      problems.push({
        reason: 'PluginSecretMissing',
        message: `${source}: Secret ${showKey(secretKey)}, which spec.plugins[${index}].secretRef names, does not exist`,
        fix: `Create Secret ${showKey(secretKey)}.`,
      });
    } else {
      plugins.push({ name, config: secret ? withSecret(given, secret) : given, source });
    }
  }
  return { plugins, problems };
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
