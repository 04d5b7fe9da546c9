import type { JsonObject } from '../json.js';
import { textOf, textsOf } from './objects.js';

/**
 * Which host and path a route serves, as text that is equal for a held route and the path it was made from.
 * IDs cannot say that: they follow a path's position, which an edit may change.
 */
export function matchOf(route: JsonObject, service: JsonObject | undefined): string {
  if (textOf(route.name).endsWith('_default')) return 'default';
  const uris = textsOf(route.uris);
  const [variable, operator, pattern] = textsOf(Array.isArray(route.vars) ? route.vars[0] : undefined);
  const isRegex = uris.at(-1) === '/*' && variable === 'uri' && operator === '~~';
  // Only a Prefix has two URIs, and its second is the same with or without a trailing slash.
  const path = isRegex ? ['regex', pattern] : [uris.length, uris.at(-1)];
  return JSON.stringify([textsOf(service?.hosts), ...path]);
}
