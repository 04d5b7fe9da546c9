import type { DialectFinding } from '../dialect.js';

type Details = Omit<DialectFinding, 'effect' | 'reason' | 'isNotice'> & { reason?: string };

export function blocks(details: Details): DialectFinding {
  return { reason: 'UnsupportedAnnotation', ...details, effect: 'blocks' };
}

export function ignored(details: Details): DialectFinding {
  return { reason: 'AnnotationIgnored', ...details, effect: 'ignored' };
}

export function differs(details: Omit<Details, 'fix'> & { fix?: string }): DialectFinding {
  const fix = 'Check that your clients do not rely on the difference.';
  return { reason: 'AnnotationApproximated', fix, ...details, effect: 'differs', isNotice: true };
}

export function isBlocking({ effect }: DialectFinding): boolean {
  return effect === 'blocks';
}
