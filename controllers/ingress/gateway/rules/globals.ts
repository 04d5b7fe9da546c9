import { z } from 'zod';

import { distinct } from '../../../../engine/rules/collections.js';
import type { Problem } from '../../../../engine/rules/fault.js';
import { isObject, type JsonObject } from '../../../../engine/rules/json.js';
import { quote } from '../../../../engine/rules/text.js';
import type { Comparer } from './compare.js';
import { type Edit, plainEdit } from './edit.js';
import type { Holdings } from './objects.js';
import { controlsAccess } from './protections.js';
import {
  type GatewayRecord,
  GLOBAL_KINDS,
  type GlobalKind,
  type GuardMark,
  RECORD_KIND,
  recordBody,
  recordId,
  recordIn,
  writerId,
} from './record.js';
import type { GatewayProxy } from './resources.js';

/** Format 1 listed our global plugins here, on the GatewayProxy. A sync moves them into the gateway's record. */
export const PLUGINS_ANNOTATION = 'evenkeel.dev/gateway-plugins';

const annotationSchema = z.object({
  global_rules: z.array(z.string()).default([]),
  plugin_metadata: z.array(z.string()).default([]),
});

/** What a GatewayProxy itself asks of its gateway. */
export interface Globals {
  proxy: GatewayProxy;
  /** Whether some class of ours leads to it. If none does, it deletes nothing. */
  isUsed: boolean;
  /** Bodies by plugin name. One that is declared but malformed has none, and stays as the gateway has it. */
  declared: Record<GlobalKind, Map<string, JsonObject | undefined>>;
  problems: Problem[];
}

/** A proxy that no class of ours uses may be another controller's, unless the gateway's record says that it was ours. */
export function globalsOf(
  { proxy, isUsed }: Pick<Globals, 'proxy' | 'isUsed'>,
  records: readonly GatewayRecord[],
): Globals | undefined {
  if (!isUsed && !records.some(({ writer }) => writer === writerId(proxy))) return undefined;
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
  return { proxy, isUsed, declared, problems };
}

/** The names of the declared global rules that decide who may come in. */
export function accessRulesOf(globals: Globals | undefined): string[] {
  const rules = [...(globals?.declared.global_rules ?? [])];
  return rules.flatMap(([name, body]) => (controlsAccess(body?.plugins ?? { [name]: {} }) ? name : []));
}

export interface GlobalsContext {
  controllerName: string;
  guard: GuardMark;
  held: Holdings;
  comparer: Comparer;
  /** Gives the body that a declared object should have: the wanted one, or the last good one. */
  choose: (kind: GlobalKind, id: string, wanted: JsonObject | undefined) => JsonObject | undefined;
}

/**
 * The edits of the record and of the global plugins. A name enters the record before its object is written, and leaves
 * it in the first decision after that object has gone.
 */
export function globalEdits({ proxy, isUsed, declared, problems }: Globals, context: GlobalsContext): Edit[] {
  const { controllerName, guard, held, comparer, choose } = context;
  const recorded = [recordIn(held, controllerName)?.globals, annotatedNames(proxy)];
  const namesOf = (kind: GlobalKind): string[] => {
    const earlier = recorded.flatMap((names) => names?.[kind] ?? []).filter((id) => held[kind].has(id));
    return distinct([...declared[kind].keys(), ...earlier]);
  };
  const globals = { global_rules: namesOf('global_rules'), plugin_metadata: namesOf('plugin_metadata') };

  // A rule that cannot be written may be meant to replace one that keeps people out, so that one stays meanwhile.
  const isIncomplete =
    problems.length > 0 || [...declared.global_rules].some(([id, body]) => !choose('global_rules', id, body));
  const stays = (kind: GlobalKind, id: string): boolean =>
    declared[kind].has(id) || !isUsed || (isIncomplete && controlsAccess(held[kind].get(id)?.plugins));

  const editOf = (kind: GlobalKind | typeof RECORD_KIND, id: string, body: JsonObject | undefined): Edit[] => {
    const current = held[kind].get(id);
    const isSettled = body ? comparer.same(kind, current, body) : !current;
    return isSettled ? [] : [plainEdit(kind, id, [{ kind, id, body, held: current }])];
  };
  return [
    ...editOf(RECORD_KIND, recordId(controllerName), recordBody(proxy, controllerName, { guard, globals })),
    ...GLOBAL_KINDS.flatMap((kind) =>
      globals[kind].flatMap((id) =>
        editOf(kind, id, stays(kind, id) ? choose(kind, id, declared[kind].get(id)) : undefined),
      ),
    ),
  ];
}

/** An annotation that was damaged by hand counts as empty, which deletes nothing. */
function annotatedNames({ metadata }: GatewayProxy): GatewayRecord['globals'] | undefined {
  try {
    return annotationSchema.parse(JSON.parse(metadata.annotations?.[PLUGINS_ANNOTATION] ?? '{}'));
  } catch {
    return undefined;
  }
}
