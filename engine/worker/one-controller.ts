import { quote } from '../../util/text.js';
import { wait } from '../../util/wait.js';
import type { KindClaim, Runs } from '../clients/temporal/runs.js';
import { Fault } from '../rules/fault.js';
import { kindsOf, selectControllers } from './installation.js';
import type { Settings } from './settings.js';

// A workflow ID names an object and no controller, so two controllers of one kind would take each other's wakes.

/** A running controller starts a sweep in each resync period, which is 10 minutes by default. */
const RECENT_MINUTES = 30;
/** The list needs Temporal's visibility store, and a start must not depend on that. */
const LIST_TIMEOUT_MS = 5000;

export function claimsOf(settings: Settings): KindClaim[] {
  const program = settings.program.name;
  return selectControllers(settings).map((each) => ({ program, controller: each.name, kinds: kindsOf(each) }));
}

/** Throws if another controller in this Temporal namespace reconciles one of the kinds that ours do. */
export async function requireOwnKinds(runs: Runs, ours: KindClaim[], signal: AbortSignal): Promise<void> {
  const listed = runs.claimsSince(new Date(Date.now() - RECENT_MINUTES * 60_000)).catch(() => []);
  const claims = await Promise.race([listed, wait(LIST_TIMEOUT_MS, signal).then(() => [])]);
  for (const { program, controller, kinds } of claims) {
    const others = ours.filter((own) => own.program !== program || own.controller !== controller);
    const kind = others.flatMap((own) => own.kinds).find((each) => kinds.includes(each));
    if (kind === undefined) continue;
    throw new Fault({
      reason: 'KindTaken',
      message: `the controller ${quote(controller)} of ${quote(program)} already reconciles ${kind} objects in this Temporal namespace`,
      fix: `Give this program its own TEMPORAL_NAMESPACE. If that controller is gone, its claim ends ${RECENT_MINUTES} minutes after its last sweep.`,
    });
  }
}
