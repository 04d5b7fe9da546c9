import type { KubeObject, Problem } from 'evenkeel';
import { targetOf } from 'evenkeel/engine';

import { parseDuration } from '../../../../../util/duration.js';
import type { JsonObject } from '../../../../../util/json.js';
import { closest } from '../../../../../util/suggest.js';
import { quote } from '../../../../../util/text.js';
import { ownerLabels } from '../../../gateway/rules/ownership.js';
import { LIMITS, overLimit } from '../../shared/rules/limits.js';
import { isMalformed } from '../../shared/rules/pattern.js';
import { timeouts } from '../../shared/rules/upstream-fields.js';
import type { Cluster } from './cluster.js';
import type { Timeout } from './resources.js';

export function invalid(field: string, cause: string, fix = 'Correct the field.'): Problem {
  return { reason: 'InvalidSpec', message: `${field} ${cause}`, fix };
}

/** The object is served, but this field does not do what its author will expect. */
export function ignored(field: string, cause: string, fix: string): Problem {
  return { reason: 'SettingIgnored', message: `${field} ${cause}`, fix };
}

/** Says which object a problem is about, for one that is not the owner itself. */
export function within(source: string, problem: Problem): Problem {
  return { ...problem, message: `${source}: ${problem.message}` };
}

/** Many rules may share one cause. */
export function distinctProblems(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

export function unknownChoice(field: string, value: string | undefined, choices: Iterable<string>): Problem[] {
  const known = [...choices];
  if (value === undefined || known.includes(value)) return [];
  const nearest = closest(value, known);
  const fix = nearest ? `Write ${nearest}.` : `Write one of ${known.join(', ')}.`;
  return [invalid(field, `has the unknown value ${quote(value)}`, fix)];
}

export function negative(field: string, amount: number | undefined): Problem[] {
  return amount !== undefined && amount < 0 ? [invalid(field, 'is negative')] : [];
}

export function invalidPort(field: string, port: number | undefined): Problem[] {
  return port === undefined || (port >= 1 && port <= 65_535) ? [] : [invalid(field, 'is not a port from 1 to 65535')];
}

export function tooMany(field: string, list: readonly unknown[] | null | undefined, most: number): Problem[] {
  return list && list.length > most ? [overLimit(`${field} has more than ${most} entries`)] : [];
}

/** A blank host is refused and not dropped, since a rule that is left with none matches every host. */
export function invalidHost(field: string, host: string): Problem[] {
  const fix = 'Write a name such as shop.example.com or *.example.com.';
  return /^\*$|^\*?[\w.:[\]-]{1,253}$/.test(host.trim())
    ? []
    : [invalid(field, `is ${quote(host)}, which is no host`, fix)];
}

/** The problems of the first item that has any. */
export function firstIn<T>(
  items: readonly T[] | null | undefined,
  judge: (item: T, index: number) => Problem[],
): Problem[] {
  for (const [index, item] of (items ?? []).entries()) {
    const problems = judge(item, index);
    if (problems.length > 0) return problems;
  }
  return [];
}

export function invalidPattern(field: string, pattern: string): Problem[] {
  if (pattern.length > LIMITS.pathLength) return [overLimit(`${field} is longer than ${LIMITS.pathLength} characters`)];
  return isMalformed(pattern) ? [invalid(field, 'is not a regular expression')] : [];
}

export function invalidDurations(field: string, durations: Record<string, string | undefined>): Problem[] {
  return Object.entries(durations).flatMap(([name, text = '0']) => {
    const duration = parseDuration(text);
    return duration.ok ? negative(`${field}.${name}`, duration.value) : invalid(`${field}.${name}:`, duration.error);
  });
}

export function invalidTimeout(field: string, { connect, read, send }: Timeout = {}): Problem[] {
  return invalidDurations(field, { connect, read, send });
}

/** Durations are cut to whole seconds, as the Go controller cuts them. One under a second keeps its fraction. */
export function timeoutOf({ connect, read, send }: Timeout): JsonObject {
  const inSeconds = (text = '0') => {
    const duration = parseDuration(text);
    // The gateway counts in milliseconds.
    const amount = duration.ok ? Math.ceil(duration.value) / 1000 : 0;
    return amount < 1 ? amount : Math.floor(amount);
  };
  return timeouts(inSeconds(connect), inSeconds(read), inSeconds(send));
}

export function isUnderSecond(timeout: Timeout | undefined): boolean {
  return timeout !== undefined && Object.values(timeoutOf(timeout)).some((amount) => Number(amount) < 1);
}

/** The object's own labels. The gateway refuses an empty value, so such a label is left out. */
export function labelsOf({ metadata }: KubeObject): JsonObject {
  return Object.fromEntries(Object.entries(metadata.labels ?? {}).filter(([, value]) => value !== ''));
}

export function hasEmptyLabel({ metadata }: KubeObject): boolean {
  return Object.values(metadata.labels ?? {}).includes('');
}

export function labelsOfOwner(
  kind: string,
  { metadata }: KubeObject,
  { settings }: Pick<Cluster, 'settings'>,
): JsonObject {
  return ownerLabels(targetOf(kind, metadata), settings.controllerName);
}
