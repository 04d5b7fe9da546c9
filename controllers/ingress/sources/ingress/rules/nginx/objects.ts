import type { KubeObject } from 'evenkeel';
import { isStandIn } from 'evenkeel/engine';

import { accepted, type Parsed, refused } from '../../../../../../util/parsed.js';
import { quote } from '../../../../../../util/text.js';
import { bytesOf, largerThan, LIMITS } from '../../../shared/rules/limits.js';
import type { Cluster } from '../cluster.js';
import { referenceIn } from './references.js';
import type { NginxName } from './table.js';
import { headerName, type Parser, type Values } from './values.js';

interface ObjectReader<Found, T> {
  kind: string;
  objects: ReadonlyMap<string, Found>;
  /** Its error must not show what a Secret holds. */
  parse: (object: Found) => Parsed<T>;
  /** What an object that may not be read is taken to hold. */
  unread: T;
}

/** Reads the Secret or ConfigMap that an annotation names. */
export function readObject<Found extends KubeObject, T>(
  values: Values,
  name: NginxName,
  { kind, objects, parse, unread }: ObjectReader<Found, T>,
): T | undefined {
  const text = values.text(name);
  if (text === undefined) return undefined;
  const object = objects.get(referenceIn(values.ingress, name) ?? '');
  if (isStandIn(object && { metadata: object.metadata })) return unread;
  const parsed = object ? parse(object) : refused("does not exist in the Ingress's namespace");
  if (parsed.ok) return parsed.value;
  const fix = `${object ? 'Correct' : 'Create'} the ${kind}, or name another in the Ingress's own namespace.`;
  values.refuse(name, `names ${kind} ${quote(text)}, which ${parsed.error}`, fix, 'InvalidAnnotation');
  return undefined;
}

/** Reads a ConfigMap in which each key is a header's name. */
export function readHeaders(
  values: Values,
  name: NginxName,
  { configMaps }: Cluster,
  parseValue: Parser<string>,
): Record<string, string> | undefined {
  return readObject(values, name, {
    kind: 'ConfigMap',
    objects: configMaps,
    unread: {},
    parse({ data }) {
      if (bytesOf(data ?? {}) > LIMITS.objectBytes) return refused(largerThan(LIMITS.objectBytes));
      const headers: [string, string][] = [];
      for (const [header, text] of Object.entries(data ?? {})) {
        const value = headerName(header).ok ? parseValue(text.trim()) : refused("is not a header's name");
        if (!value.ok) return refused(`has the key ${quote(header)}, and that ${value.error}`);
        headers.push([header, value.value]);
      }
      return accepted(Object.fromEntries(headers));
    },
  });
}
