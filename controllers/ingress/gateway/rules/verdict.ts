import type { Problem } from '../../../../engine/rules/fault.js';

// Workflows import this.

export const GATEWAY_REJECTED = 'GatewayRejected';
export const CERTIFICATE_CONFLICT = 'CertificateConflict';
export const CLASS_MISSING = 'IngressClassMissing';

/** Whether a problem is an owner's own although only its gateway's run can find it. */
export function isFoundAtGateway({ reason }: Problem): boolean {
  return reason === GATEWAY_REJECTED || reason === CERTIFICATE_CONFLICT;
}

/** The first of several problems, saying how many follow. */
export function firstOf(problems: readonly Problem[]): Problem | undefined {
  const [first] = problems;
  if (!first || problems.length === 1) return first;
  return { ...first, message: `${first.message} (and ${problems.length - 1} more)` };
}
