import { createHash } from 'node:crypto';

import { z } from 'zod';

import type { KubeObject } from './kubernetes/object.js';

/** The deletion guard's own record, in JSON. */
export const GUARD_RECORD = 'evenkeel.dev/deletion-guard';

const DIGEST_LENGTH = 6;
const MOST_DIGESTS = 1_000;

const admissionSchema = z.object({
  at: z.number(),
  generation: z.number(),
  approved: z.boolean().optional(),
  /** Digests, joined. A retried pass finds its own deletions here, and does not count them twice. */
  keys: z.string(),
  /** How many neighbouring keys each digest stands for. Unset means one. */
  span: z.int().positive().optional(),
});

const recordSchema = z.object({
  /** How many deletions wait. */
  held: z.number().optional(),
  /** Which of them wait. Unset means all, if any do. */
  holds: z.enum(['missing', 'implied', 'all']).optional(),
  /** How many deletions were counted against the limit, by epoch second. A record of the first release has none. */
  counts: z.record(z.string(), z.number()).optional(),
  admitted: z.array(admissionSchema).default([]),
});

export type Admission = z.infer<typeof admissionSchema>;
export type GuardRecord = z.infer<typeof recordSchema>;

export function recordOf(object: KubeObject): GuardRecord {
  try {
    return recordSchema.parse(JSON.parse(object.metadata.annotations?.[GUARD_RECORD] ?? '{}'));
  } catch {
    // A damaged record may have said that the guard was shut.
    return { held: 0, counts: {}, admitted: [] };
  }
}

/**
 * Names a set of keys in at most 6 kB. Past a thousand keys, one digest covers several neighbours, and it is recognised
 * only while all of them are left. The rest of a half-deleted span is therefore judged anew, which errs towards holding.
 */
export function digestsOf(keys: string[]): Pick<Admission, 'keys' | 'span'> {
  const sorted = keys.toSorted();
  const span = Math.ceil(sorted.length / MOST_DIGESTS);
  // The last span overlaps the one before it, so that all have one length.
  const starts = Array.from({ length: Math.ceil(sorted.length / span) }, (_, index) =>
    Math.min(index * span, sorted.length - span),
  );
  const digests = starts.map((start) => digest(sorted.slice(start, start + span)));
  return { keys: digests.join(''), ...(span > 1 && { span }) };
}

/** Those of the keys that the admission names. */
export function namedBy({ keys: joined, span = 1 }: Admission, keys: string[]): string[] {
  const digests = new Set(joined.match(new RegExp(`.{${DIGEST_LENGTH}}`, 'g')));
  const sorted = keys.toSorted();
  return sorted.flatMap((_, start) => {
    const neighbours = sorted.slice(start, start + span);
    return digests.has(digest(neighbours)) ? neighbours : [];
  });
}

export function digest(keys: string[], length = DIGEST_LENGTH): string {
  return createHash('sha256').update(keys.join('\n')).digest('base64url').slice(0, length);
}
