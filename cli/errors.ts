import { Fault, reportOf } from '../engine/rules/fault.js';
import type { CommandDefinition } from '../engine/worker/program.js';
import { type Line, styled } from './terminal.js';
import { withFix } from './views/common.js';

/** The command line cannot be carried out as it was typed. */
export function usageError(message: string): Fault {
  return new Fault({ reason: 'InvalidUsage', message });
}

/** One line with the cause, and the fix if there is one. */
export function renderError(error: unknown, { showsAnyError }: Pick<CommandDefinition, 'showsAnyError'> = {}): Line[] {
  const label = styled('red', 'error: ');
  if (showsAnyError && error instanceof Error && !(error instanceof Fault)) {
    const [first = '', ...rest] = error.message.split('\n');
    return [[label, first], ...rest];
  }
  return [[label, withFix(reportOf(error))]];
}
