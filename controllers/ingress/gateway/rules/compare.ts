import { compact, isObject, type Json, type JsonObject, ownValue, sameJson } from '../../../../util/json.js';
import {
  ANNOTATION_PLUGIN_SCHEMAS,
  metadataSchemaName,
  OBJECT_SCHEMAS,
  type PluginSchemas,
  type Schema,
} from './defaults.js';
import { type GatewayKind, textOf } from './objects.js';

/** A plugin has other settings on these kinds than on a route. */
const SCHEMA_SUFFIXES: Partial<Record<GatewayKind, string>> = { consumers: '/consumer', stream_routes: '/stream' };

/** Compares what a gateway holds with what is wanted, seeing through what the gateway adds, hides or reorders. */
export class Comparer {
  /** Schemas that were missed when a plugin had more fields than were sent. With them, it may compare equal. */
  readonly missedSchemas = new Set<string>();

  constructor(private readonly schemas: PluginSchemas = new Map()) {}

  same(kind: GatewayKind, held: JsonObject | undefined, wanted: JsonObject): boolean {
    return held !== undefined && (sameJson(held, wanted) || sameJson(this.asSent(kind, held, wanted), wanted));
  }

  /** `held` with every difference from `wanted` that means nothing taken out. */
  asSent(kind: GatewayKind, held: JsonObject, wanted: JsonObject): JsonObject {
    if (kind === 'plugin_metadata') return this.#pluginAsSent(metadataSchemaName(textOf(wanted.id)), held, wanted);
    const object = objectAsSent(held, wanted, OBJECT_SCHEMAS[kind]);
    // We send only keys that match, so where the gateway hides the key the certificate stands for both.
    if (kind === 'ssls') return isHidden(held.key) ? compact({ ...object, key: wanted.key }) : object;
    if (kind === 'upstreams') {
      const nodes = sameNodes(held.nodes, wanted.nodes) ? wanted.nodes : object.nodes;
      const { tls } = object;
      const hasHiddenKey = isObject(tls) && isObject(wanted.tls) && isHidden(tls.client_key);
      const client_key = isObject(wanted.tls) ? wanted.tls.client_key : undefined;
      return compact({ ...object, nodes, tls: hasHiddenKey ? compact({ ...tls, client_key }) : tls });
    }

    const [heldPlugins, wantedPlugins] = [object.plugins, wanted.plugins];
    if (!isObject(heldPlugins) || !isObject(wantedPlugins)) return object;
    const plugins = Object.entries(heldPlugins).map(([name, config]): [string, Json] => {
      const asked = ownValue(wantedPlugins, name);
      return [
        name,
        isObject(config) && isObject(asked)
          ? this.#pluginAsSent(name + (SCHEMA_SUFFIXES[kind] ?? ''), config, asked)
          : config,
      ];
    });
    return { ...object, plugins: Object.fromEntries(plugins) };
  }

  #pluginAsSent(name: string, held: JsonObject, wanted: JsonObject): JsonObject {
    const config = objectAsSent(held, wanted, this.schemas.get(name) ?? ANNOTATION_PLUGIN_SCHEMAS.get(name));
    if (!this.schemas.has(name) && hasMoreThan(config, wanted)) this.missedSchemas.add(name);
    return config;
  }
}

/** The Admin API leaves a private key out, or before 3.17 lists it encrypted, as base64. */
function isHidden(key: Json | undefined): boolean {
  return /^[A-Za-z\d+/=]*$/.test(textOf(key));
}

/** Nodes are a set. */
function sameNodes(held: Json | undefined, wanted: Json | undefined): boolean {
  const setOf = (nodes: Json[]) =>
    new Set(
      nodes.map((node) =>
        JSON.stringify(isObject(node) ? [node.host, node.port, node.weight, node.priority ?? 0] : node),
      ),
    );
  if (!Array.isArray(held) || !Array.isArray(wanted)) return isEmpty(held) && isEmpty(wanted);
  const [left, right] = [setOf(held), setOf(wanted)];
  return left.size === right.size && [...left].every((node) => right.has(node));
}

function objectAsSent(held: JsonObject, wanted: JsonObject, schema: Schema | undefined): JsonObject {
  const fields = Object.entries(held).flatMap(([key, value]): [string, Json][] => {
    const [asked, fieldSchema] = [ownValue(wanted, key), child(child(schema, 'properties'), key)];
    if (asked !== undefined) return [[key, valueAsSent(value, asked, fieldSchema)]];
    return isFilledIn(value, fieldSchema) ? [] : [[key, value]];
  });
  return Object.fromEntries(fields);
}

function valueAsSent(held: Json, wanted: Json, schema: Schema | undefined): Json {
  // Lua has one empty table for both `[]` and `{}`.
  if (isEmpty(held) && isEmpty(wanted)) return wanted;
  // The gateway keeps 14 digits of a number.
  if (typeof wanted === 'number' && held === Number(wanted.toPrecision(14))) return wanted;
  if (isObject(held) && isObject(wanted)) return objectAsSent(held, wanted, schema);
  if (!Array.isArray(held) || !Array.isArray(wanted)) return held;
  return held.map((item, index) => valueAsSent(item, wanted[index] ?? null, child(schema, 'items')));
}

function isFilledIn(value: Json, schema: Schema | undefined): boolean {
  const filled = schema?.default;
  return filled !== undefined && sameJson(valueAsSent(value, filled, schema), filled);
}

function child(schema: Schema | undefined, key: string): Schema | undefined {
  const value = ownValue(schema, key);
  return isObject(value) ? value : undefined;
}

function isEmpty(value: Json | undefined): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}

function hasMoreThan(held: Json | undefined, wanted: Json | undefined): boolean {
  if (Array.isArray(held) && Array.isArray(wanted)) return held.some((item, index) => hasMoreThan(item, wanted[index]));
  if (!isObject(held) || !isObject(wanted)) return false;
  return Object.keys(held).some((key) => !Object.hasOwn(wanted, key) || hasMoreThan(held[key], wanted[key]));
}
