import type { Finding } from '../../../../../../engine/rules/health.js';

/** Where an Ingress is not served as its author asked of ingress-nginx. It holds no secret value. */
export interface DialectFinding extends Finding {
  /** What `blocks` answers 503. What is `ignored` has no effect, and what `differs` has nearly the same. */
  effect: 'blocks' | 'ignored' | 'differs';
  /** Its name without the prefix. */
  annotation?: string;
  /** A request, and what it gets. */
  example?: string;
  /** ingress-nginx ignores it too, so no request is served differently. */
  isSameInNginx?: true;
}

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
