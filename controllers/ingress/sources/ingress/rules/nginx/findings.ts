import type { Problem } from 'evenkeel';

import type { DialectFinding } from '../dialect.js';

type Details = Omit<DialectFinding, 'effect' | 'reason' | 'fix' | 'isNotice'> & { reason?: string; fix?: string };

export function blocks(details: Details): DialectFinding {
  return { reason: 'UnsupportedAnnotation', ...details, fix: details.fix ?? 'Correct it.', effect: 'blocks' };
}

export function ignored(details: Details): DialectFinding {
  return { reason: 'AnnotationIgnored', ...details, fix: details.fix ?? 'Correct it.', effect: 'ignored' };
}

export function differs(details: Details): DialectFinding {
  const fix = details.fix ?? 'Check that your clients do not rely on the difference.';
  return { reason: 'AnnotationApproximated', ...details, fix, effect: 'differs', isNotice: true };
}

export function isBlocking({ effect }: DialectFinding): boolean {
  return effect === 'blocks';
}

/** What a run reports as the reasons why it is blocked. */
export function problemsIn(findings: readonly DialectFinding[]): Problem[] {
  return findings.filter(isBlocking).map(({ reason, message, fix }) => ({ reason, message, fix }));
}
