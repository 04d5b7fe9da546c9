import type { KubeObject } from 'evenkeel';

import { compact, type Fields, type Json, type JsonObject } from '../../../../../util/json.js';
import { type Plugin, type PluginList, type Plugins, pluginsIn } from '../../shared/rules/plugins.js';
import type { Cluster } from './cluster.js';

/** The plugins that an object lists itself, with their Secrets written in. */
export function ownPlugins(
  { metadata: { namespace } }: KubeObject,
  field: string,
  entries: PluginList['entries'],
  { secrets }: Pick<Cluster, 'secrets'>,
): Plugins {
  return pluginsIn({ namespace, field, entries }, secrets);
}

export function configsByName(plugins: readonly Plugin[]): JsonObject {
  return Object.fromEntries(plugins.map(({ name, config }) => [name, config]));
}

/** The Go controller leaves out empty text, zero, false and empty lists. */
export function withoutEmpty(fields: Fields): JsonObject {
  const isSet = (value: Json | undefined) => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return compact(Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value))));
}
