import type { Problem } from 'evenkeel';

import { itemsOf } from '../../../shared/rules/consent.js';
import type { Ingress } from '../resources.js';

export const ANNOTATION_PREFIX = 'k8s.apisix.apache.org/';

/** Every annotation, by its name without the prefix, and how its value is read. Only `verbatim` ones keep spaces. */
export const ANNOTATIONS = {
  'use-regex': 'flag',
  'enable-websocket': 'flag',
  'svc-namespace': 'text',
  'plugin-config-name': 'text',
  'upstream-scheme': 'text',
  'upstream-retries': 'text',
  'upstream-connect-timeout': 'text',
  'upstream-read-timeout': 'text',
  'upstream-send-timeout': 'text',
  'http-to-https': 'flag',
  'http-redirect': 'text',
  'http-redirect-code': 'text',
  'rewrite-target': 'text',
  'rewrite-target-regex': 'text',
  'rewrite-target-regex-template': 'text',
  'enable-cors': 'flag',
  'cors-allow-origin': 'list',
  'cors-allow-methods': 'methods',
  'cors-allow-headers': 'text',
  'enable-csrf': 'flag',
  'csrf-key': 'verbatim',
  'http-allow-methods': 'methods',
  'http-block-methods': 'methods',
  'auth-type': 'text',
  'allowlist-source-range': 'list',
  'blocklist-source-range': 'list',
  'auth-uri': 'text',
  'auth-ssl-verify': 'flag',
  'auth-request-headers': 'list',
  'auth-upstream-headers': 'list',
  'auth-client-headers': 'list',
  'enable-response-rewrite': 'flag',
  'response-rewrite-status-code': 'text',
  'response-rewrite-body': 'verbatim',
  'response-rewrite-body-base64': 'flag',
  'response-rewrite-add-header': 'headers',
  'response-rewrite-set-header': 'headers',
  'response-rewrite-remove-header': 'list',
} as const;

export type AnnotationName = keyof typeof ANNOTATIONS;

export function isAnnotationName(name: string): name is AnnotationName {
  return Object.hasOwn(ANNOTATIONS, name);
}

/** Reads annotations by their names without the prefix. An empty value counts as absent. */
export interface Annotations {
  text: (name: AnnotationName) => string | undefined;
  flag: (name: AnnotationName) => boolean;
  /** Split at commas and trimmed, without blank items. */
  list: (name: AnnotationName) => string[] | undefined;
}

/** A header's value may hold commas, so only a comma before `Name:` starts another header. */
const BEFORE_HEADER = /,(?=\s*(?:[\w-]+ ?:(?!\/\/)|$))/;

/** Reads values as their author meant them, whatever their letter case and spacing. */
export function annotationsOf(ingress: Ingress): Annotations {
  const written = annotationsAsWritten(ingress);
  const text = (name: AnnotationName) => {
    const value = written.text(name);
    switch (ANNOTATIONS[name]) {
      case 'verbatim':
        return value;
      case 'flag':
        return value?.trim().toLowerCase();
      case 'methods':
        return value?.trim().toUpperCase();
      case 'list':
        return written.list(name)?.join(',') ?? value;
      default:
        return value?.trim();
    }
  };
  return {
    text,
    flag: (name) => text(name) === 'true',
    list: (name) => itemsOf(text(name), ANNOTATIONS[name] === 'headers' ? BEFORE_HEADER : ','),
  };
}

/** Reads values as the Go controller does, so that a plan can tell where that differs. */
export function annotationsAsWritten({ metadata }: Ingress): Annotations {
  const text = (name: AnnotationName) => {
    const value = metadata.annotations?.[ANNOTATION_PREFIX + name];
    return value === '' ? undefined : value;
  };
  return { text, flag: (name) => text(name) === 'true', list: (name) => itemsOf(text(name)) };
}

export function badAnnotation(
  name: AnnotationName,
  cause: string,
  fix = 'Correct the annotation, or remove it.',
): Problem {
  return { reason: 'InvalidAnnotation', message: `annotation ${ANNOTATION_PREFIX}${name} ${cause}`, fix };
}

export function integerOf(text: string | undefined): number | undefined {
  return text !== undefined && /^[+-]?\d{1,15}$/.test(text) ? Number(text) : undefined;
}
