import { z } from 'zod';
import { asBody, type Body, type Kind } from '../objects.js';
import { anyObject, table } from './fields.js';
import { PLUGIN_NAMES, STREAM_PLUGIN_NAMES } from './plugin-names.js';
import { CONFIGS, CREDENTIALS, METADATA } from './plugin-schemas.js';
import { conform, Refusal } from './refusal.js';

const KNOWN = new Set(PLUGIN_NAMES);

/** Checks the plugins of an object of this kind, and gives them with their defaults filled in. */
export function checkPlugins(plugins: unknown, kind: Kind): Body {
  const context = kind === 'consumers' ? 'invalid plugins configuration: ' : '';
  const checked = Object.entries(asBody(plugins)).map(([name, config]): [string, Body] => {
    if (!isKnown(name, kind)) throw new Refusal(`${context}unknown plugin [${name}]`);
    const schema = schemaOf(name, kind);
    const plugin = kind === 'stream_routes' ? `stream plugin [${name}]` : `plugin ${name} err`;
    const prefix = `${context}failed to check the configuration of ${plugin}: `;
    return [name, conform(schema ? table(schema) : anyObject, config, prefix)];
  });
  return Object.fromEntries(checked);
}

/** A JSON Schema of what is checked here. Its defaults are exactly those that get filled in. */
export function pluginSchema(name: string, kind: Kind): object | undefined {
  return isKnown(name, kind) ? jsonSchemaOf(schemaOf(name, kind)) : undefined;
}

/** The answer to `GET plugins?all=true`, by plugin. */
export function allPluginSchemas(): Body {
  const entryOf = (name: string) => ({
    schema: pluginSchema(name, 'routes'),
    metadata_schema: METADATA[name] && jsonSchemaOf(METADATA[name]),
  });
  return Object.fromEntries(PLUGIN_NAMES.map((name) => [name, entryOf(name)]));
}

/** Gives the metadata with its defaults filled in. */
export function checkPluginMetadata(name: string, metadata: Body): Body {
  if (!KNOWN.has(name)) throw new Refusal('invalid plugin name');
  return conform(METADATA[name] ?? anyObject, metadata, 'invalid configuration: ');
}

function isKnown(name: string, kind: Kind): boolean {
  return kind === 'stream_routes' ? STREAM_PLUGIN_NAMES.includes(name) : KNOWN.has(name);
}

function schemaOf(name: string, kind: Kind): z.ZodType<Body> | undefined {
  return (kind === 'consumers' ? CREDENTIALS[name] : undefined) ?? CONFIGS[name];
}

function jsonSchemaOf(schema: z.ZodType = z.looseObject({})): object {
  return z.toJSONSchema(schema, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
}
