import { reportOf } from '../../engine/rules/fault.js';
import type { Check } from '../../engine/worker/controller.js';

export type Finding = Omit<Check, 'name'>;

/** A check that throws is reported like any other, so that the rest still run. */
export async function check(
  name: string,
  look: () => Promise<Finding>,
  onError: Check['result'] = 'unknown',
): Promise<Check> {
  try {
    return { name, ...(await look()) };
  } catch (error) {
    return checkOfError(name, error, onError);
  }
}

export function checkOfError(name: string, error: unknown, result: Check['result']): Check {
  const { message, fix } = reportOf(error);
  return { name, result, message, fix };
}
