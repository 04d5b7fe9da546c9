import type { Command } from 'commander';

import { Fault, reportOf } from '../engine/rules/fault.js';
import { type Line, styled } from './terminal.js';
import { withFix } from './views/common.js';

export interface FailurePolicy {
  /** The exit code of every error in the command, usage errors included. @default 1 */
  exitCode?: number;
  /** Any error's message is written for the user, and may have several lines. Otherwise only a Fault's is shown. */
  showsAnyError?: boolean;
}

const policies = new WeakMap<Command, FailurePolicy>();

export function setFailurePolicy(command: Command, policy: FailurePolicy): void {
  policies.set(command, policy);
}

export function failurePolicyOf(command: Command): Required<FailurePolicy> {
  return { exitCode: 1, showsAnyError: false, ...policies.get(command) };
}

/** The command line cannot be carried out as it was typed. */
export function usageError(message: string): Fault {
  return new Fault({ reason: 'InvalidUsage', message });
}

/** One line with the cause, and the fix if there is one. */
export function renderError(error: unknown, { showsAnyError }: FailurePolicy = {}): Line[] {
  const label = styled('red', 'error: ');
  if (showsAnyError && error instanceof Error && !(error instanceof Fault)) {
    const [first = '', ...rest] = error.message.split('\n');
    return [[label, first], ...rest];
  }
  return [[label, withFix(reportOf(error))]];
}
