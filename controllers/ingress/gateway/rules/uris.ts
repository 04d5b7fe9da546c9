import type { Json } from '../../../../util/json.js';

// How to say a path to APISIX's router.
//
// The router compares a URI with no `*` as text. It files any other under the text before its first `*`, and tries the
// longest such text first. If a segment of that URI begins with `*` or `:`, the request must also match the whole URI
// read as a regular expression, in which nothing is escaped. A path that this would misread is therefore given a URI
// that is read as text and takes in all of its requests, and a condition that narrows them.

export interface UriMatch {
  uris: string[];
  /** A condition on the request's path. It must be the first of the route's `vars`. */
  condition?: Json[];
}

/** A dot is harmless before the first `*`, where the text is compared as well. So are braces that hold no count. */
const MISREAD = /[\\^$|?*+()[]|\{[\d,]/;

/** From the first `*` on: segments that are plain words, or wildcards with or without a name. */
const PLAIN_TAIL = /^\*\w*(?:\/(?:\*\w*|[\w~-]*))*$/;

const END_OF_SEGMENT = '(?![^/])';
const ANY_TEXT = '[\\s\\S]*';

export function exactMatch(path: string): UriMatch {
  return path.includes('*') ? { uris: [uriAround(path)], condition: ['uri', '==', path] } : { uris: [path] };
}

/** @param stem A path with no trailing slash. */
export function prefixMatch(stem: string): UriMatch {
  if (!MISREAD.test(stem)) return { uris: [stem || '/', `${stem}/*`] };
  return { uris: [uriAround(stem)], condition: ['uri', '~~', `^${escapeRegExp(stem)}${END_OF_SEGMENT}`] };
}

/** @param path A path in which each `*` stands for any text. */
export function wildcardMatch(path: string): UriMatch {
  if (isReadAsWritten(path)) return { uris: [path] };
  return { uris: [uriAround(path)], condition: ['uri', '~~', `^${path.split('*').map(escapeRegExp).join(ANY_TEXT)}$`] };
}

/** The API server refuses a path that begins with `^`, so a pattern is anchored here. */
export function regexMatch(pattern: string): UriMatch {
  const anchored = pattern.includes('|') ? `^(?:${pattern})` : `^${pattern}`;
  return { uris: ['/*'], condition: ['uri', '~~', pattern.startsWith('^') ? pattern : anchored] };
}

/** The path that {@link prefixMatch} or {@link wildcardMatch} would have made this pattern from. */
export function textIn(pattern: string): string {
  const inner = pattern.slice(1, pattern.endsWith(END_OF_SEGMENT) ? -END_OF_SEGMENT.length : -1);
  return inner.replaceAll(ANY_TEXT, '*').replace(/\\(.)/gs, '$1');
}

/** The router sees a request's path with its escapes decoded. Text that is not well escaped stands for itself. */
export function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');
}

function isReadAsWritten(uri: string): boolean {
  const star = uri.indexOf('*');
  if (!/\/[*:]/.test(uri)) return star === uri.length - 1;
  return uri[star - 1] === '/' && !MISREAD.test(uri.slice(0, star)) && PLAIN_TAIL.test(uri.slice(star));
}

/** The narrowest URI that takes in every request which begins as this path does. A longer path never gets a wider one. */
function uriAround(path: string): string {
  const [head = ''] = path.split('*');
  const [beforeColon = ''] = head.split('/:');
  const plain = head.slice(0, MISREAD.exec(head)?.index);
  const wholeSegments = `${plain.slice(0, plain.lastIndexOf('/'))}/*`;
  return [`${head}*`, `${head.slice(0, -1)}*`, `${beforeColon}*`]
    .filter(isReadAsWritten)
    .reduce((longest, uri) => (uri.length > longest.length ? uri : longest), wholeSegments);
}
