import { digestOf } from '../../../engine/rules/digest.js';
import type { JsonObject } from '../../../engine/rules/json.js';
import { managedMetadataFields } from './child.js';
import type { Child } from './resources.js';

/**
 * Returns a function that makes the children of one reading share their equal parts. A thousand copies of a large
 * template then take the memory of one. Nothing may change a child afterwards.
 */
export function compactor(): (child: Child) => Child {
  const [shareField, shareSpec, shareMap] = [
    sharer<JsonObject[string]>(),
    sharer<JsonObject>(),
    sharer<Record<string, string>>(),
  ];

  // Fields are shared one by one, because a webhook may have made one of them different in every namespace.
  const compactSpec = (spec: JsonObject): JsonObject => {
    const fields = Object.entries(spec).map(([name, value]) => ({ name, value, digest: digestOf(name, value) }));
    const shared = Object.fromEntries(fields.map(({ name, value, digest }) => [name, shareField(digest, value)]));
    return shareSpec(fields.map(({ digest }) => digest).join(), shared);
  };

  return (child) => {
    const { annotations } = child.metadata;
    const metadata = {
      ...child.metadata,
      annotations: annotations && shareMap(digestOf(annotations), annotations),
      managedFields: managedMetadataFields(child),
    };
    return { ...child, metadata, spec: child.spec && compactSpec(child.spec) };
  };
}

/** Returns the first value that it was given for a key. */
function sharer<T>(): (key: string, value: T) => T {
  const values = new Map<string, T>();
  return (key, value) => {
    if (!values.has(key)) values.set(key, value);
    return values.get(key) ?? value;
  };
}
