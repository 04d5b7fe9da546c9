import type { Problem } from '../engine/fault.js';
import type { KubeObject } from '../kubernetes/object.js';
import { keyOf } from '../kubernetes/ref.js';
import type { SecretMode } from './secret.js';

/** How often the same content may be written in a row before that counts as a war. */
const FREE_WRITES = 3;

/** A write that stood this long was not undone by a controller that watches the Secret. */
const SETTLED_MS = 30_000;

const FIRST_TRUCE_MS = 20_000;
const LONGEST_TRUCE_MS = 600_000;

/** Our successive writes of the same content to one Secret. Times are in milliseconds since the epoch. */
export interface Streak {
  writes: number;
  lastWriteAt: number;
  /** When we first saw that the last write had been undone. */
  undoneAt?: number;
}

/** The streak as it stands on finding that the Secret needs the same write again. */
export function noteUndone(streak: Streak | undefined, now: number): Streak | undefined {
  if (!streak) return undefined;
  const undoneAt = streak.undoneAt ?? now;
  return undoneAt - streak.lastWriteAt < SETTLED_MS ? { ...streak, undoneAt } : undefined;
}

export function noteWrite(streak: Streak | undefined, now: number): Streak {
  return { writes: (streak?.writes ?? 0) + 1, lastWriteAt: now };
}

/** How much longer to hold the next write back. Each write that is undone again doubles the truce. */
export function truceLeft(streak: Streak | undefined, now: number): number {
  if (!streak || streak.writes < FREE_WRITES) return 0;
  const truce = Math.min(FIRST_TRUCE_MS * 2 ** (streak.writes - FREE_WRITES), LONGEST_TRUCE_MS);
  return Math.max(0, streak.lastWriteAt + truce - now);
}

export function writeWar({ metadata }: KubeObject, mode: SecretMode): Problem {
  return {
    reason: 'WriteWar',
    message: `another writer keeps undoing our changes to Secret ${keyOf(metadata)}, so we are holding back`,
    fix:
      mode === 'shared'
        ? 'Run "evenkeel plan" to see what differs. If the writer is CAPZ, run with --azure-secret-mode takeover.'
        : "Find that writer in the Secret's metadata.managedFields, and stop it.",
  };
}
