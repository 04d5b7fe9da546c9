import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';

const BRIDGE_SUFFIX = '.next';

/** The Go controller's ID for a name. */
export function shortId(name: string): string {
  return crc32(name).toString(16);
}

/** For a name whose short ID is taken. */
export function longId(name: string): string {
  return `${shortId(name)}-${createHash('sha256').update(name).digest('hex').slice(0, 16)}`;
}

/** Where a copy serves an object's requests while the object itself is rewritten. */
export function bridgeId(name: string): string {
  return longId(name) + BRIDGE_SUFFIX;
}

export function isBridge(id: string): boolean {
  return id.endsWith(BRIDGE_SUFFIX);
}

export function isIdFor(name: string, id: string): boolean {
  return id === shortId(name) || id === longId(name) || id === bridgeId(name);
}
