/** The exit code that a shell reports for a program that SIGINT ended. */
export const INTERRUPTED = 130;

/** Fires on the first SIGINT or SIGTERM. A second one ends the process at once, as Node does by default. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    controller.abort();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return controller.signal;
}
