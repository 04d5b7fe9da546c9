import type { Problem } from 'evenkeel';

import type { Json } from '../../../../../util/json.js';

/**
 * What one object may ask of a gateway that it shares. Each is far above real use. Past one, the object is blocked
 * before anything copies, compares or sends the value.
 */
export const LIMITS = {
  /** Paths of one Ingress, and likewise its rules and its `spec.tls` entries. Likewise each list of an APISIX kind. */
  entries: 1000,
  /** Characters of a path or a pattern. */
  pathLength: 4096,
  /** Plugins of one ApisixPluginConfig, and likewise the keys of a plugin's Secret. */
  plugins: 200,
  /** Levels of a plugin's settings or of a policy's conditions. */
  depth: 32,
  /** Bytes of one ApisixPluginConfig with its Secrets, of one policy's settings, or of one certificate with its key. */
  objectBytes: 256 * 1024,
  /** Bytes of all the routes of one object, each of which repeats its plugins. Likewise of all its certificates. */
  totalBytes: 4 * 1024 * 1024,
} as const;

export const TOO_DEEP = `is nested more than ${LIMITS.depth} levels deep`;

export function largerThan(bytes: number): string {
  return `is larger than ${bytes < 1024 ** 2 ? `${bytes / 1024} KiB` : `${bytes / 1024 ** 2} MiB`}`;
}

/** Why a value is too deep or too large for one object. It is safe on any depth, which `JSON.stringify` is not. */
export function excessOf(value: Json): string | undefined {
  if (isDeeperThan(value, LIMITS.depth)) return TOO_DEEP;
  return bytesOf(value) > LIMITS.objectBytes ? largerThan(LIMITS.objectBytes) : undefined;
}

export function isDeeperThan(value: Json, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(inner, levels - 1));
}

export function bytesOf(value: object | Json): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Has an object judged once, however many paths or Ingresses use it. */
export function judgedOnce<T extends object>(judge: (object: T) => Problem | undefined): typeof judge {
  const verdicts = new WeakMap<T, Problem | undefined>();
  return (object) => {
    if (!verdicts.has(object)) verdicts.set(object, judge(object));
    return verdicts.get(object);
  };
}

export function overLimit(message: string, fix = 'Make it smaller.'): Problem {
  return { reason: 'LimitExceeded', message, fix };
}

/** APISIX writes a number with 14 digits at most, so a longer priority would never read back as it was sent. */
export const PRIORITY_BOUND = 1e13;

export const TOO_LARGE = overLimit(
  `the sum of its routes, each with its plugins and conditions, ${largerThan(LIMITS.totalBytes)}`,
  'Give it fewer paths, or smaller plugins and policies.',
);
