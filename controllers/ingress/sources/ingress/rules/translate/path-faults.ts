import type { Problem } from 'evenkeel';

import { quote } from '../../../../../../util/text.js';
import { LIMITS, overLimit } from '../../../shared/rules/limits.js';
import { isMalformed } from '../../../shared/rules/pattern.js';
import type { Ingress } from '../resources.js';
import { ANNOTATION_PREFIX } from './annotations.js';
import { entriesOf, type Path } from './paths.js';

/** Paths that no request could reach. Their requests would fall to another path, and past their protections. */
export function unservablePaths(ingress: Ingress, paths: readonly Path[]): Problem[] {
  const entries = entriesOf(ingress);
  if (Math.max(entries.length, ingress.spec?.rules?.length ?? 0) > LIMITS.entries) {
    return [overLimit(`spec.rules has more than ${LIMITS.entries} rules or paths`, 'Split the Ingress.')];
  }
  const long = entries.find(({ path }) => path.length > LIMITS.pathLength);
  if (long) return [overLimit(`${long.field}.path is longer than ${LIMITS.pathLength} characters`)];
  const broken = paths.find(({ type, text }) => type === 'regex' && isMalformed(text));
  return broken ? [invalidPath(broken, 'is not a regular expression', 'Correct the pattern.')] : [];
}

/** A path with a group such as `(.*)` is served as text, as was asked, but its author hardly meant that. */
export function patternsAsText(paths: readonly Path[]): Problem[] {
  const path = paths.find(({ type, written }) => type !== 'regex' && /\(\.[*+]\)/.test(written.path));
  const fix = `Give it pathType ImplementationSpecific, and set ${ANNOTATION_PREFIX}use-regex to "true".`;
  return path ? [invalidPath(path, 'looks like a regular expression, but is matched as text', fix)] : [];
}

function invalidPath({ field, written }: Path, cause: string, fix: string): Problem {
  return { reason: 'InvalidPath', message: `${field}.path ${quote(written.path)} ${cause}`, fix };
}
