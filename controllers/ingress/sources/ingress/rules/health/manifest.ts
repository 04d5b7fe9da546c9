import type { Finding } from 'evenkeel';

import { closest } from '../../../../../../util/suggest.js';
import { someOf } from '../../../../../../util/text.js';
import { classNameOf, type OurClasses } from '../../../../gateway/rules/classes.js';
import { namesOfOurs, unservedClass } from '../../../shared/rules/health/classes.js';
import { addressesOf } from '../addresses.js';
import type { Ingress } from '../resources.js';
import { isForOtherKind } from '../translate/annotation-keys.js';
import { ANNOTATION_PREFIX, type AnnotationName, annotationsOf } from '../translate/annotations.js';
import { isNginxProtection, nginxNameOf } from '../translate/nginx-protections.js';
import { entriesOf } from '../translate/paths.js';

/** ingress-nginx's annotations that only tune nginx itself, or that mean nothing without one which blocks. */
const HARMLESS =
  /^(?:proxy-(?:buffering|buffers-number|busy-buffers-size|max-temp-file-size|http-version)|client-body-buffer-size|http2-push-preload|enable-(?:access-log|rewrite-log|opentelemetry)|auth-.*)$/;

/** What replaces one of ingress-nginx's annotations, where both can stand side by side. */
const EQUIVALENTS: [names: RegExp, ours: AnnotationName[]][] = [
  [/^use-regex$/, ['use-regex']],
  [/^rewrite-target$/, ['rewrite-target', 'rewrite-target-regex']],
  [/^backend-protocol$/, ['upstream-scheme']],
  [/^enable-cors$|^cors-/, ['enable-cors']],
  [/^proxy-\w+-timeout$/, ['upstream-connect-timeout', 'upstream-read-timeout', 'upstream-send-timeout']],
  [/^(?:permanent|temporal)-redirect/, ['http-redirect']],
];

/** What an Ingress of ours asks for that has no effect. */
export function ignoredParts(ingress: Ingress): Finding[] {
  const { text, flag } = annotationsOf(ingress);
  const isIgnored = (key: string) => {
    const name = nginxNameOf(key);
    if (name === undefined) return isForOtherKind(key);
    const hasEquivalent = EQUIVALENTS.some(([names, ours]) => names.test(name) && ours.some(text));
    return !hasEquivalent && !HARMLESS.test(name) && !isNginxProtection(key);
  };
  const foreign = Object.entries(ingress.metadata.annotations ?? {}).flatMap(([key, value]) =>
    value !== '' && value !== 'false' && isIgnored(key) ? key : [],
  );

  const findings: Finding[] = [];
  const ignored = (message: string, fix: string) => findings.push({ reason: 'AnnotationIgnored', message, fix });
  const beaten = (loser: AnnotationName, winner: AnnotationName) =>
    ignored(`annotation ${ANNOTATION_PREFIX}${loser} has no effect beside ${winner}`, 'Remove one of the two.');
  if (foreign.length > 0) {
    const fix = `Say it with a ${ANNOTATION_PREFIX} annotation or an ApisixPluginConfig, or remove it.`;
    ignored(`Evenkeel ignores ${someOf(foreign.sort())} on an Ingress`, fix);
  }
  if (text('http-redirect') && flag('http-to-https')) beaten('http-redirect', 'http-to-https');
  if (text('rewrite-target-regex') && text('rewrite-target')) beaten('rewrite-target-regex', 'rewrite-target');
  return [...findings, ...resourceBackends(ingress)];
}

export function resourceBackends(ingress: Ingress): Finding[] {
  const resource = entriesOf(ingress).find(({ service }) => !service);
  if (!resource) return [];
  const message = `${resource.field} has no Service for a backend, and is not served`;
  return [{ reason: 'BackendIgnored', message, fix: 'Give it a Service, or remove the path.' }];
}

/**
 * An Ingress that no controller will serve. Others take some with no IngressClass, by the old annotation or by
 * default, so one that has an address is left alone, and an annotation counts only as a slip of a class of ours.
 */
export function missingClass(ingress: Ingress, classes: OurClasses): Finding[] {
  const name = classNameOf(ingress);
  if (classes.named(name) || classes.isForeign(name) || addressesOf(ingress).length > 0) return [];
  const ours = namesOfOurs(classes);
  if (!ingress.spec?.ingressClassName && (name ? !closest(name, ours) : ours.length === 0)) return [];
  return [unservedClass(name, classes)];
}
