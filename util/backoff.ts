/** Recovery has to be quick, so no wait after a passing fault grows beyond this. */
const LONGEST_WAIT_MS = 15_000;

/** The wait after so many failures in a row, in milliseconds. */
export function backoff(failures: number, firstMs = 1000, longestMs = LONGEST_WAIT_MS): number {
  return Math.min(firstMs * 2 ** Math.max(0, failures - 1), longestMs);
}
