import { quote } from '../../util/text.js';
import type { KubeObject } from './kubernetes/object.js';
import { blocked, type Outcome } from './outcome.js';

/** Its value is the reason. */
export const PAUSED = 'evenkeel.dev/paused';
/** An RFC 3339 time at which the pause ends by itself. */
export const PAUSED_UNTIL = 'evenkeel.dev/paused-until';

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** How a pass must end if the object is paused at `now`. An end time that cannot be read never ends the pause. */
export function pauseOf({ metadata }: KubeObject, now: number): Outcome | undefined {
  const { [PAUSED]: reason, [PAUSED_UNTIL]: until } = metadata.annotations ?? {};
  if (reason === undefined) return undefined;

  const end = until !== undefined && RFC_3339.test(until) ? Date.parse(until) : NaN;
  if (until !== undefined && Number.isNaN(end)) {
    return blocked({
      reason: 'InvalidAnnotation',
      message: `${PAUSED_UNTIL}: ${quote(until)} is not a time such as 2030-01-31T18:00:00Z, so the pause holds`,
      fix: 'Correct the annotation, or run "evenkeel resume".',
    });
  }
  if (end <= now) return undefined;

  const holdsUp = metadata.deletionTimestamp === undefined ? '' : ', which holds up its deletion';
  return {
    state: 'Paused',
    reason: 'Paused',
    message: `paused${until ? ` until ${until}` : ''}${holdsUp}: ${quote(reason)}`,
    fix: 'Run "evenkeel resume" when it may be written again.',
    retryAfterMs: until ? end - now : undefined,
  };
}
