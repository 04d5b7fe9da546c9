import { createHash } from 'node:crypto';

import { z } from 'zod';

import type { KubeObject } from '../kubernetes/object.js';
import { accepted, type Parsed } from '../parsed.js';
import { counted } from '../text.js';
import type { Problem } from './fault.js';
import { parsePortion, type Portion, portionOf } from './portion.js';

// The deletion guard. All that it remembers is on the guarded object, and is written there before the deletions
// that it admits, so neither a killed worker nor a wiped Temporal database opens it.

export const MAX_DELETIONS = 'evenkeel.dev/max-deletions';
/** The guard's own record, in JSON. */
export const GUARD_RECORD = 'evenkeel.dev/deletion-guard';
/** `<count>@<generation>`, set by `evenkeel approve` and removed when it is used or outdated. */
export const APPROVAL = 'evenkeel.dev/approved-deletions';

export const DELETIONS_HELD = 'DeletionsHeld';

const WINDOW_MS = 60_000;
const DIGEST_LENGTH = 6;

const admissionSchema = z.object({
  at: z.number(),
  generation: z.number(),
  approved: z.boolean().optional(),
  /** Digests of the admitted keys, joined. A retried pass finds its own deletions here, and does not count them twice. */
  keys: z.string(),
});

const recordSchema = z.object({ held: z.number().optional(), admitted: z.array(admissionSchema).default([]) });

type Admission = z.infer<typeof admissionSchema>;
type GuardRecord = z.infer<typeof recordSchema>;

export interface Guarded {
  object: KubeObject;
  /** From `--max-deletions`. */
  defaultLimit: Portion | undefined;
  /** Epoch milliseconds. */
  now: number;
}

export interface GuardDecision {
  /** A merge patch of the object's annotations. Write it before deleting anything. */
  annotations?: Record<string, string | null>;
  /** Whether a deletion may go ahead once those annotations are written. */
  admits: (key: string) => boolean;
  /** Why some may not. */
  held?: Problem;
}

/** When false, every deletion may go ahead, and there is no need to count them. */
export function isGuarded({ object, defaultLimit }: Omit<Guarded, 'now'>): boolean {
  const annotations = object.metadata.annotations ?? {};
  return defaultLimit !== undefined || MAX_DELETIONS in annotations || GUARD_RECORD in annotations;
}

/** A limit that cannot be read blocks its object: it must never count as no limit. */
export function invalidLimit(object: KubeObject): Problem | undefined {
  const limit = limitOf(object, undefined);
  if (limit.ok) return undefined;
  return { reason: 'InvalidAnnotation', message: `${MAX_DELETIONS}: ${limit.error}`, fix: 'Correct the annotation.' };
}

/** Whether the object's record, as it stands, lets a deletion through. Batches ask this of a fresh read. */
export function admittedBy(guarded: Guarded): (key: string) => boolean {
  return isGuarded(guarded) ? admittedIn(recordOf(guarded.object).admitted, guarded) : () => true;
}

/** How many deletions the guard holds, if it is shut. */
export function heldDeletions(object: KubeObject): number | undefined {
  return recordOf(object).held;
}

export function approvalOf(object: KubeObject, count: number): string {
  return `${count}@${generationOf(object)}`;
}

/**
 * @param deletions A key for everything that the whole pass would delete.
 * @param total How many things the object has now, those included.
 * @param noun What is counted, such as `ExternalSecret`.
 */
export function decideGuard(guarded: Guarded, deletions: string[], total: number, noun: string): GuardDecision {
  const { object, defaultLimit, now } = guarded;
  if (!isGuarded(guarded)) return { admits: () => true };
  const limit = limitOf(object, defaultLimit);
  if (!limit.ok) return { admits: () => false, held: invalidLimit(object) };

  const record = recordOf(object);
  const pending = new Set(deletions.map(digest));
  const admitted = record.admitted.filter((admission) =>
    admission.approved
      ? admission.generation === generationOf(object) && digestsIn(admission).some((key) => pending.has(key))
      : isRecent(admission, now),
  );
  const wasAdmitted = admittedIn(admitted, guarded);
  const fresh = deletions.filter((key) => !wasAdmitted(key));

  const lately = new Set(admitted.filter(({ approved }) => !approved).flatMap(digestsIn));
  const gone = [...lately].filter((key) => !pending.has(key)).length;
  const allowed = limit.value ? Math.floor(portionOf(limit.value, total + gone)) : Infinity;
  const isOverLimit = new Set([...lately, ...fresh.map(digest)]).size > allowed;
  const approved = approvedCount(object) >= fresh.length;
  const isHeld = fresh.length > 0 && !approved && (record.held !== undefined || isOverLimit);

  const admission = { at: now, generation: generationOf(object), keys: fresh.map(digest).join('') };
  const isAdmitting = fresh.length > 0 && !isHeld;
  const next: GuardRecord = {
    held: isHeld ? fresh.length : undefined,
    admitted: isAdmitting ? [...admitted, { ...admission, ...(approved && { approved }) }] : admitted,
  };
  // An admission that has merely aged is left for the next write, so that a converged pass makes none.
  const isSpent = record.admitted.some((old) => old.approved && !admitted.includes(old));
  const mustWrite =
    isAdmitting || isSpent || next.held !== record.held || object.metadata.annotations?.[APPROVAL] !== undefined;
  const isEmpty = next.held === undefined && next.admitted.length === 0;

  return {
    annotations: mustWrite ? { [GUARD_RECORD]: isEmpty ? null : JSON.stringify(next), [APPROVAL]: null } : undefined,
    admits: admittedIn(next.admitted, guarded),
    held: isHeld ? heldProblem(counted(fresh.length, noun), limit.value) : undefined,
  };
}

function heldProblem(what: string, limit: Portion | undefined): Problem {
  const setting = limit ? ` (limit: ${limit.amount}${limit.percent ? '%' : ''} a minute)` : '';
  return {
    reason: DELETIONS_HELD,
    message: `the deletion of ${what} waits for approval${setting}`,
    fix: 'Undo the change that caused it, or run "evenkeel approve" to see the deletions and allow them.',
  };
}

function limitOf(object: KubeObject, defaultLimit: Portion | undefined): Parsed<Portion | undefined> {
  const text = object.metadata.annotations?.[MAX_DELETIONS];
  return text === undefined ? accepted(defaultLimit) : parsePortion(text);
}

function recordOf(object: KubeObject): GuardRecord {
  try {
    return recordSchema.parse(JSON.parse(object.metadata.annotations?.[GUARD_RECORD] ?? '{}'));
  } catch {
    // A damaged record may have said that the guard was shut.
    return { held: 0, admitted: [] };
  }
}

function approvedCount(object: KubeObject): number {
  const [, count, generation] = /^(\d+)@(\d+)$/.exec(object.metadata.annotations?.[APPROVAL] ?? '') ?? [];
  return Number(generation) === generationOf(object) ? Number(count) : 0;
}

function admittedIn(admissions: Admission[], { object, now }: Guarded): (key: string) => boolean {
  const valid = admissions.filter(
    (admission) => admission.generation === generationOf(object) && (admission.approved || isRecent(admission, now)),
  );
  const digests = new Set(valid.flatMap(digestsIn));
  return (key) => digests.has(digest(key));
}

function isRecent({ at }: Admission, now: number): boolean {
  return now - at < WINDOW_MS;
}

function generationOf(object: KubeObject): number {
  return object.metadata.generation ?? 0;
}

function digest(key: string): string {
  return createHash('sha256').update(key).digest('base64url').slice(0, DIGEST_LENGTH);
}

function digestsIn({ keys }: Admission): string[] {
  return keys.match(new RegExp(`.{${DIGEST_LENGTH}}`, 'g')) ?? [];
}
