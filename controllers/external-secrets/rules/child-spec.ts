import { parseNanoseconds } from '../../../util/duration.js';
import { isObject, type Json, type JsonObject } from '../../../util/json.js';
import { compareText } from '../../../util/text.js';

/** These fields map the user's own keys, so an empty string in them is a real value. */
const MAPS = new Set(['labels', 'annotations', 'tags', 'data']);

/** Go writes these objects out even when they are empty. */
const ALWAYS_WRITTEN = new Set(['secretStoreRef', 'storeRef', 'metadata', 'target']);

const DURATIONS = new Set(['refreshInterval', 'duration']);

/**
 * Gives all specs that mean the same one spelling, with sorted keys. External Secrets Operator passes a spec through Go
 * types, which respell durations, add empty objects and drop empty values, and none of that is drift.
 */
export function canonicalSpec(spec: JsonObject): JsonObject {
  const fields = sortedEntries(spec).map(([key, value]): [string, Json] => [key, canonicalField(key, value)]);
  return Object.fromEntries(fields.filter(([key, value]) => !isOmitted(key, value)));
}

/** Reports the first duration that the Operator could not decode. A single such child would stall its whole cache. */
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

/** Names the Secret that the Operator writes for an ExternalSecret. */
export function secretNameOf(childName: string, { target }: JsonObject = {}): string {
  return isObject(target) && typeof target.name === 'string' && target.name ? target.name : childName;
}

/** Tells whether the Operator deletes an ExternalSecret's Secret once the spec names another one. */
export function ownsSecret({ target }: JsonObject = {}): boolean {
  return !isObject(target) || ((target.creationPolicy ?? 'Owner') === 'Owner' && !target.manifest);
}

function canonicalField(key: string, value: Json): Json {
  if (Array.isArray(value)) return value.map((item) => (isObject(item) ? canonicalSpec(item) : item));
  if (isObject(value)) return MAPS.has(key) ? Object.fromEntries(sortedEntries(value)) : canonicalSpec(value);
  return typeof value === 'string' && DURATIONS.has(key) ? canonicalDuration(value) : value;
}

/** Plans show the result, so we use the largest unit that keeps it exact. */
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

export function sortedEntries<T>(object: Record<string, T>): [string, T][] {
  return Object.entries(object).sort(([left], [right]) => compareText(left, right));
}
