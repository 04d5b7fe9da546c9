const MIB = 1024 * 1024;

/** Far above real use: the API server takes no object over 3 MiB, and the deepest common CRD nests about 30 levels. */
export const LIMITS = {
  /** This applies to all files together. */
  bytes: 64 * MIB,
  depth: 200,
  /** What all aliases together may add. */
  aliasBytes: 16 * MIB,
};

export const TOO_DEEP = `it nests deeper than the limit of ${LIMITS.depth} levels`;

export function inMebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
