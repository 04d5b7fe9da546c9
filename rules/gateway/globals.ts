import { z } from 'zod';

import { distinct } from '../collections.js';
import type { Problem } from '../engine/fault.js';
import { isObject, type JsonObject } from '../json.js';
import { quote } from '../text.js';
import type { GatewayProxy } from '../ingress/resources.js';
import type { Comparer } from './compare.js';
import { type Edit, plainEdit } from './edit.js';
import type { Holdings } from './objects.js';

/** Global rules and plugin metadata take no labels, so this annotation on the GatewayProxy says which are ours. */
export const RECORD_ANNOTATION = 'evenkeel.dev/gateway-plugins';

const GLOBAL_KINDS = ['global_rules', 'plugin_metadata'] as const;

type GlobalKind = (typeof GLOBAL_KINDS)[number];

const recordSchema = z.object({
  global_rules: z.array(z.string()).default([]),
  plugin_metadata: z.array(z.string()).default([]),
});

/** Plugin names, by kind. */
type GlobalRecord = Record<GlobalKind, string[]>;

export interface Globals {
  /** Bodies by plugin name. One that is declared but malformed has none, and stays as the gateway has it. */
  declared: Record<GlobalKind, Map<string, JsonObject | undefined>>;
  recorded: GlobalRecord;
  problems: Problem[];
}

export function globalsOf(proxy: GatewayProxy): Globals {
  const problems: Problem[] = [];
  const declared: Globals['declared'] = { global_rules: new Map(), plugin_metadata: new Map() };
  const declare = (kind: GlobalKind, id: string, field: string, body: JsonObject | undefined) => {
    const isName = /^[\w-][\w.-]{0,63}$/.test(id);
    if (isName) declared[kind].set(id, body);
    if (isName && body) return;
    const cause = isName ? 'has settings that are not an object' : `names no plugin: ${quote(id)}`;
    problems.push({ reason: 'InvalidGlobalPlugin', message: `${field} ${cause}`, fix: `Correct ${field}.` });
  };

  for (const [index, { name = '', enabled, config }] of (proxy.spec?.plugins ?? []).entries()) {
    const given = config ?? {};
    const body = isObject(given) ? { id: name, plugins: { [name]: given } } : undefined;
    if (enabled) declare('global_rules', name, `spec.plugins[${index}]`, body);
  }
  for (const [id, config] of Object.entries(proxy.spec?.pluginMetadata ?? {})) {
    const body = isObject(config) ? { ...config, id } : undefined;
    declare('plugin_metadata', id, `spec.pluginMetadata[${quote(id)}]`, body);
  }
  return { declared, recorded: recordOf(proxy), problems };
}

/** A record that was damaged by hand counts as empty, which deletes nothing. */
function recordOf({ metadata }: GatewayProxy): GlobalRecord {
  try {
    return recordSchema.parse(JSON.parse(metadata.annotations?.[RECORD_ANNOTATION] ?? '{}'));
  } catch {
    return { global_rules: [], plugin_metadata: [] };
  }
}

/**
 * The annotation's value: `null` for none. A name goes in before its object is written, and comes out only after
 * every admin endpoint has deleted it.
 */
export function recordText({ declared, recorded }: Globals, when: 'before writing' | 'after deleting'): string | null {
  const entries = GLOBAL_KINDS.map((kind) => {
    const names = distinct([...declared[kind].keys(), ...(when === 'before writing' ? recorded[kind] : [])]);
    return [kind, names.sort()] as const;
  }).filter(([, names]) => names.length > 0);
  return entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : null;
}

/** @param choose Gives the body that a declared object should have: the wanted one, or the last good one. */
export function globalEdits(
  { declared, recorded }: Globals,
  held: Holdings,
  comparer: Comparer,
  choose: (kind: GlobalKind, id: string, wanted: JsonObject | undefined) => JsonObject | undefined,
): Edit[] {
  return GLOBAL_KINDS.flatMap((kind) =>
    distinct([...declared[kind].keys(), ...recorded[kind]]).flatMap((id) => {
      const current = held[kind].get(id);
      const body = declared[kind].has(id) ? choose(kind, id, declared[kind].get(id)) : undefined;
      const isSettled = body ? comparer.same(kind, current, body) : !current;
      return isSettled ? [] : [plainEdit(kind, id, [{ kind, id, body, held: current }])];
    }),
  );
}
