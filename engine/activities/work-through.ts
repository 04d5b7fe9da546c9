import { setTimeout as sleep } from 'node:timers/promises';

import pMap, { pMapSkip } from 'p-map';

/** No item is begun after this, so that a batch ends, and reports, even while every request is timing out. */
const STARTING_MS = 5000;

/** How long the last items may take once all have been begun, when `whenSlow` is given. */
const MAX_WAIT_MS = 3000;

export interface WorkOptions<Item, Result> {
  /** @default 32 */
  concurrency?: number;
  /** Must not throw. */
  work: (item: Item) => Result | Promise<Result>;
  /** The result for an item that is left to finish by itself. Without it, every item is waited for. */
  whenSlow?: (item: Item) => Result;
}

/** Works on items in order, a few at a time. Returns the results of those that were begun, which are the first ones. */
export async function workThrough<Item, Result extends object>(
  items: Item[],
  { concurrency = 32, work, whenSlow }: WorkOptions<Item, Result>,
): Promise<Result[]> {
  const deadline = Date.now() + STARTING_MS;
  const results: (Result | undefined)[] = [];
  let onAllBegun = (): void => undefined;
  const allBegun = new Promise<void>((resolve) => (onAllBegun = resolve));

  const finished = pMap(
    items,
    async (item, index) => {
      const isTooLate = index > results.length || (index > 0 && Date.now() > deadline);
      if (isTooLate || index === items.length - 1) onAllBegun();
      if (isTooLate) return pMapSkip;
      results.push(undefined);
      return (results[index] = await work(item));
    },
    { concurrency },
  );
  if (!whenSlow) return finished;

  await Promise.race([finished, allBegun.then(() => sleep(MAX_WAIT_MS, undefined, { ref: false }))]);
  return items.slice(0, results.length).map((item, index) => results[index] ?? whenSlow(item));
}
