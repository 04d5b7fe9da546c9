import { parseNanoseconds } from '../../../engine/rules/duration.js';
import { isObject, type Json, type JsonObject } from '../../../engine/rules/json.js';
import { compareText } from '../../../engine/rules/text.js';

/** Maps of the user's own keys, in which an empty string is a real value. */
const MAPS = new Set(['labels', 'annotations', 'tags', 'data']);

/** Objects that Go writes out even when they are empty. */
const ALWAYS_WRITTEN = new Set(['secretStoreRef', 'storeRef', 'metadata', 'target']);

const DURATIONS = new Set(['refreshInterval', 'duration']);

/**
 * One spelling for all specs that mean the same. External Secrets Operator passes a spec through Go types, which
 * respell durations, add empty objects and drop empty values, and none of that is drift. Keys come out sorted.
 */
export function canonicalSpec(spec: JsonObject): JsonObject {
  const fields = sortedEntries(spec).map(([key, value]): [string, Json] => [key, canonicalField(key, value)]);
  return Object.fromEntries(fields.filter(([key, value]) => !isOmitted(key, value)));
}

/** The first duration in a spec that the Operator could not decode, as a message. One such child stalls its cache. */
export function invalidDurationIn(spec: JsonObject): string | undefined {
  const windows = isObject(spec.syncWindows) && Array.isArray(spec.syncWindows.windows) ? spec.syncWindows.windows : [];
  const durations: [string, Json | undefined][] = [
    ['refreshInterval', spec.refreshInterval],
    ...windows.map((window, index): [string, Json | undefined] => [
      `syncWindows.windows[${index}].duration`,
      isObject(window) ? window.duration : undefined,
    ]),
  ];
  for (const [field, value] of durations) {
    if (value === undefined || value === null) continue;
    const duration = parseNanoseconds(typeof value === 'string' ? value : JSON.stringify(value));
    if (!duration.ok) return `spec.externalSecretSpec.${field}: ${duration.error}`;
  }
  return undefined;
}

function canonicalField(key: string, value: Json): Json {
  if (Array.isArray(value)) return value.map((item) => (isObject(item) ? canonicalSpec(item) : item));
  if (isObject(value)) return MAPS.has(key) ? Object.fromEntries(sortedEntries(value)) : canonicalSpec(value);
  return typeof value === 'string' && DURATIONS.has(key) ? canonicalDuration(value) : value;
}

/** Exact, and still fit to show in a plan. */
function canonicalDuration(text: string): string {
  const duration = parseNanoseconds(text);
  if (!duration.ok) return text;
  const units = [
    [3_600_000_000_000n, 'h'],
    [60_000_000_000n, 'm'],
    [1_000_000_000n, 's'],
  ] as const;
  const [size, unit] = units.find(([candidate]) => duration.value % candidate === 0n) ?? [1n, 'ns'];
  return `${duration.value / size}${unit}`;
}

function isOmitted(key: string, value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (isObject(value)) return Object.keys(value).length === 0 && (MAPS.has(key) || ALWAYS_WRITTEN.has(key));
  return value === null || value === false || value === '';
}

function sortedEntries(object: JsonObject): [string, Json][] {
  return Object.entries(object).sort(([left], [right]) => compareText(left, right));
}
