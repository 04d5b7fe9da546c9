import type { Problem } from 'evenkeel';
import { PAUSED, PAUSED_UNTIL } from 'evenkeel/engine';

import { closest } from '../../../../../../util/suggest.js';
import { quote } from '../../../../../../util/text.js';
import { ALLOWED_NAMESPACES } from '../../../../gateway/rules/route-contests.js';
import type { Ingress } from '../resources.js';
import { ANNOTATION_PREFIX, ANNOTATIONS, isAnnotationName } from './annotations.js';

const OUR_PREFIX = 'evenkeel.dev/';

/** These mean nothing on an Ingress, but tools that annotate a whole release put them there. */
const FOR_OTHER_KINDS = [
  'adopt',
  'approved-deletions',
  'azure-json',
  'deletion-guard',
  'gateway-plugins',
  'max-deletions',
  'wave-first',
  'wave-wait',
  'waves',
];

/** Each key by its name without the prefix. */
const KNOWN = new Map(
  [
    ...Object.keys(ANNOTATIONS).map((name) => ANNOTATION_PREFIX + name),
    ...FOR_OTHER_KINDS.map((name) => OUR_PREFIX + name),
    PAUSED,
    PAUSED_UNTIL,
    ALLOWED_NAMESPACES,
  ].map((key) => [partsOf(key).name, key]),
);

/** One is enough to block an Ingress, and each suggestion costs a comparison with every known key. */
const MOST_REPORTED = 5;

/** Whether a key is meant for Evenkeel: it has one of our prefixes, or one of our names behind a slip of them. */
export function isMeantForUs(key: string): boolean {
  const { prefix, name } = partsOf(key);
  if (prefix === ANNOTATION_PREFIX || prefix === OUR_PREFIX) return true;
  if (!isAnnotationName(name)) return false;
  return prefix === '' || prefix.includes('apisix') || closest(prefix, [ANNOTATION_PREFIX]) !== undefined;
}

export function isForOtherKind(key: string): boolean {
  return key === ALLOWED_NAMESPACES || FOR_OTHER_KINDS.some((name) => key === OUR_PREFIX + name);
}

/** A key that we do not know may be a protection that is misspelt, so the Ingress must not be served without it. */
export function unknownKeys({ metadata }: Ingress): Problem[] {
  return Object.keys(metadata.annotations ?? {})
    .filter((key) => KNOWN.get(partsOf(key).name) !== key && isMeantForUs(key))
    .slice(0, MOST_REPORTED)
    .map((key) => {
      const nearest = nearestKey(partsOf(key).name);
      return {
        reason: 'UnknownAnnotation',
        message: `annotation ${quote(key)} is not one that Evenkeel knows${nearest ? `: did you mean ${nearest}?` : ''}`,
        fix: nearest ? `Rename it to ${nearest}, or remove it.` : 'Correct its name, or remove it.',
      };
    });
}

function nearestKey(typed: string): string | undefined {
  // By letters alone, "whitelist" is as near to the block list as to the allow list.
  const name = typed.replace('whitelist', 'allowlist').replace(/blacklist|denylist/, 'blocklist');
  const names = [...KNOWN.keys()];
  const overlaps = (known: string) => name.includes(known) || (name.length > 3 && known.includes(name));
  return KNOWN.get(closest(name, names) ?? names.find(overlaps) ?? '');
}

function partsOf(key: string): { prefix: string; name: string } {
  const [text, start] = [key.toLowerCase(), key.indexOf('/') + 1];
  return { prefix: text.slice(0, start), name: text.slice(start) };
}
