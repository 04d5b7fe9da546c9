import { createHash } from 'node:crypto';

/** Tells values apart without keeping them, so it may stand for a secret one in memory. Key order counts. */
export function digestOf(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values)).digest('base64url').slice(0, 22);
}
