import { setTimeout as sleep } from 'node:timers/promises';

import { Gauge, type Registry } from 'prom-client';

import { groupBy } from '../../util/collections.js';
import type { RunStatus } from '../rules/run.js';

/** Temporal allows a namespace few list calls a second, and people need them too. */
const FRESH_MS = 2000;
/** A scrape must not time out with Temporal, which is when it matters most. */
const MAX_WAIT_MS = 2000;

/** The open runs as last listed. A failed list keeps the last one, so that an outage resolves no alert. */
class OpenRuns {
  statuses: RunStatus[] = [];
  isCurrent = false;
  #listing: Promise<void> | undefined;

  constructor(private readonly list: () => Promise<RunStatus[]>) {}

  /** The gauges of one scrape, and scrapes close together, share one list. */
  refresh(): Promise<void> {
    this.#listing ??= this.#relist();
    return this.#listing;
  }

  async #relist(): Promise<void> {
    const listed = this.list().then(
      (open) => {
        this.statuses = open.filter(({ state }) => state !== 'Converged');
        return true;
      },
      () => false,
    );
    void listed
      .then(async (succeeded) => {
        this.isCurrent = succeeded;
        await sleep(FRESH_MS, undefined, { ref: false });
      })
      .then(() => (this.#listing = undefined));
    this.isCurrent = await Promise.race([listed, sleep(MAX_WAIT_MS, false, { ref: false })]);
  }
}

/** Exports what is not converged, from Temporal's list of open runs. Every replica gives the whole cluster's figures. */
export function exportUnconverged(metrics: Registry, list: () => Promise<RunStatus[]>): void {
  const open = new OpenRuns(list);
  const byGroup = (name: string, help: string, measure: (group: RunStatus[]) => number): Gauge =>
    new Gauge({
      name,
      help,
      labelNames: ['controller', 'kind', 'state', 'reason'],
      registers: [metrics],
      async collect() {
        await open.refresh();
        this.reset();
        const groups = groupBy(open.statuses, (status) => JSON.stringify(labelsOf(status)));
        for (const group of groups.values()) this.set(labelsOf(group[0]), measure(group));
      },
    });

  byGroup('evenkeel_unconverged_objects', 'Objects that have not converged.', (group) => group.length);
  byGroup('evenkeel_unconverged_oldest_seconds', 'Longest time that one of those objects has not converged.', (group) =>
    group.reduce((longest, { since }) => Math.max(longest, (Date.now() - Date.parse(since)) / 1000), 0),
  );
  new Gauge({
    name: 'evenkeel_unconverged_up',
    help: 'Whether Temporal listed the open runs in time. If not, the other two gauges show the last list.',
    registers: [metrics],
    async collect() {
      await open.refresh();
      this.set(Number(open.isCurrent));
    },
  });
}

function labelsOf({ controller, object, state, reason }: RunStatus): Record<string, string> {
  return { controller, kind: object.kind, state, reason };
}
