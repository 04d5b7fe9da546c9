import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';

import { describe, expect, test } from 'vitest';

import { readManifests } from '../../../sandbox/manifests.js';
import { packagePath } from '../../../sandbox/paths.js';

// The controllers' tests run on upstream's CRDs where those are at hand, and on ours elsewhere. This holds the two
// together.

const upstream = process.env.EVENKEEL_TEST_CRDS;

/** The API server fills in an object's default with the defaults of its fields. */
function defaultOf(schema) {
  if (!schema.default || !schema.properties) return schema.default;
  const fields = Object.entries(schema.properties).map(([name, field]) => [name, defaultOf(field)]);
  return { ...Object.fromEntries(fields.filter(([, value]) => value !== undefined)), ...schema.default };
}

/** Where our schema gives a field another type or default than theirs, or has a field that theirs lacks. */
function disagreements(ours, theirs, path: string): string[] {
  if (!ours) return [];
  if (!theirs) return [`${path} is unknown upstream`];
  const [mine, real] = [ours, theirs].map((schema) => ({ type: ours.type && schema.type, default: defaultOf(schema) }));
  return [
    ...(isDeepStrictEqual(mine, real) ? [] : [`${path} is ${JSON.stringify(mine)}, not ${JSON.stringify(real)}`]),
    ...disagreements(ours.items, theirs.items, `${path}[]`),
    ...Object.entries(ours.properties ?? {}).flatMap(([name, field]) =>
      disagreements(field, theirs.properties?.[name], `${path}.${name}`),
    ),
  ];
}

describe.skipIf(!upstream)("our slim CRDs agree with upstream's", () => {
  test.for(['external-secrets', 'apisix', 'cluster-api/current', 'cluster-api/v1beta1'])('in %s', (folder) => {
    const definitions = readManifests(join(upstream, folder));
    for (const { metadata, spec } of readManifests(packagePath('sandbox', 'crds', folder))) {
      const theirs = definitions.find((each) => each.metadata.name === metadata.name)?.spec;
      expect(theirs, metadata.name).toMatchObject({ scope: spec.scope, names: { kind: spec.names.kind } });
      for (const { name, storage, subresources, schema } of spec.versions) {
        const where = `${spec.names.kind} ${name}`;
        const version = theirs.versions.find((each) => each.name === name);
        expect.soft([storage, subresources?.status], where).toEqual([version.storage, version.subresources?.status]);
        expect.soft(disagreements(schema.openAPIV3Schema, version.schema.openAPIV3Schema, where)).toEqual([]);
      }
    }
  });
});
