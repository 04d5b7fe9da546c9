import type { Runs } from '../clients/temporal/runs.js';
import { wait } from '../clients/wait.js';
import { Fault } from '../rules/fault.js';
import { quote } from '../rules/text.js';
import type { Controller } from './controller.js';
import { kindsOf } from './installation.js';

// A workflow ID names an object and no controller, so two controllers of one kind would take each other's wakes.

/** A running controller starts a sweep in each resync period, which is 10 minutes by default. */
const RECENT_MINUTES = 30;
/** The list needs Temporal's visibility store, and a start must not depend on that. */
const LIST_TIMEOUT_MS = 5000;

/** Throws if another program's controller in this Temporal namespace reconciles one of these controllers' kinds. */
export async function requireOwnKinds(runs: Runs, controllers: Controller[], signal: AbortSignal): Promise<void> {
  const listed = runs.recentlySweptKinds(new Date(Date.now() - RECENT_MINUTES * 60_000)).catch(() => undefined);
  const swept = await Promise.race([listed, wait(LIST_TIMEOUT_MS, signal).then(() => undefined)]);
  for (const [other, kinds] of swept ?? []) {
    const kind = controllers
      .flatMap((controller) => (controller.name === other ? [] : kindsOf(controller)))
      .find((each) => kinds.includes(each));
    if (kind === undefined) continue;
    throw new Fault({
      reason: 'KindTaken',
      message: `the controller ${quote(other)} already reconciles ${kind} objects in this Temporal namespace`,
      fix: `Give this program its own TEMPORAL_NAMESPACE. If that controller is gone, its claim ends ${RECENT_MINUTES} minutes after its last sweep.`,
    });
  }
}
