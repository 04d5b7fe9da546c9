import type { Problem } from '../../engine/fault.js';
import { unlessEmpty } from '../../json.js';
import type { Ingress } from '../resources.js';

export const ANNOTATION_PREFIX = 'k8s.apisix.apache.org/';

/** Reads annotations by their names without the prefix. An empty value counts as absent. */
export interface Annotations {
  text: (name: string) => string | undefined;
  /** On only for the exact text `true`. */
  flag: (name: string) => boolean;
  /** Split at commas and trimmed, without blank items. */
  list: (name: string) => string[] | undefined;
}

export function annotationsOf({ metadata }: Ingress): Annotations {
  const text = (name: string) => {
    const value = metadata.annotations?.[ANNOTATION_PREFIX + name];
    return value === '' ? undefined : value;
  };
  return {
    text,
    flag: (name) => text(name) === 'true',
    list: (name) =>
      unlessEmpty(
        text(name)
          ?.split(',')
          .map((item) => item.trim())
          .filter(Boolean),
      ),
  };
}

export function badAnnotation(name: string, cause: string, fix = 'Correct the annotation, or remove it.'): Problem {
  return { reason: 'InvalidAnnotation', message: `annotation ${ANNOTATION_PREFIX}${name} ${cause}`, fix };
}

export function integerOf(text: string | undefined): number | undefined {
  return text !== undefined && /^[+-]?\d{1,15}$/.test(text) ? Number(text) : undefined;
}
