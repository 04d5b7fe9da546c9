import { isUtf8 } from 'node:buffer';

import { loadAll, type State, YAMLException } from 'js-yaml';

import { isObject } from '../../../util/json.js';
import { AS_KUBECTL } from '../yaml.js';
import { inMebibytes, LIMITS, TOO_DEEP } from './limits.js';
import { invalidInput, invalidManifest, type Path, type Place } from './place.js';

export interface Document {
  value: unknown;
  place: Place;
}

/** The bytes left for expanding aliases. All files share it, so that many small expansions count like one large one. */
export interface Budget {
  bytes: number;
}

/** Common mistakes that the parser's message does not name, each with a pattern for the lines where it stopped. */
const HINTS: [sign: RegExp, cause: string][] = [
  [/\u00a0/, 'there is a no-break space; use an ordinary one'],
  [/^\s*```/m, 'there is a Markdown fence; remove it'],
  [/^\s*\/[/*]/m, 'JSON has no comments, and those of YAML start with #'],
  [/\{\{/, 'is this a template that has not been rendered?'],
  [/\}\s*^\{/m, 'separate JSON objects with a line of ---, or put them in a List'],
];

/** Reads YAML, and so JSON. Values that an alias repeats are shared, so they must not be changed in place. */
export function yamlDocuments(file: string, bytes: Uint8Array, budget: Budget): Document[] {
  const text = decodeText(file, bytes);
  const starts: number[] = [];
  let depth = 0;
  const listener = (event: string, { line }: State): void => {
    if (event === 'open' && depth === 0) starts.push(line + 1);
    depth += event === 'open' ? 1 : -1;
  };
  const options = { ...AS_KUBECTL, listener, maxDepth: LIMITS.depth + 2, maxTotalMergeKeys: 1e6 };
  try {
    return loadAll(text, null, options).map((value, index) => {
      const place = { file, document: index + 1, line: starts[index] ?? 1 };
      checkExpansion(value, [], place, budget);
      return { value, place };
    });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = { file, document: Math.max(starts.length, 1), line: error.mark.line + 1 };
    throw invalidManifest(place, { path: [], message: causeOf(error, text) });
  }
}

function causeOf({ reason, mark }: YAMLException, text: string): string {
  if (reason.includes('maxDepth')) return TOO_DEEP;
  const lines = text.split(/\r\n?|\n/, mark.line + 1).slice(-3);
  const hint = HINTS.find(([sign]) => sign.test(lines.join('\n')))?.[1];
  // The parser quotes a tag or an alias, which may be a password that begins with ! or *.
  const words = /\b(?:tag|alias)\b/.test(reason)
    ? 'a tag or an alias is unknown; quote a value that starts with ! or *'
    : reason;
  return `invalid YAML or JSON at column ${mark.column + 1}: ${hint ?? words}`;
}

/** Refuses what JSON cannot hold, or what aliases make too large, before anything else walks the value. */
function checkExpansion(value: unknown, path: Path, place: Place, budget: Budget): void {
  const refuse = (message: string): Error => invalidManifest(place, { path, message });
  budget.bytes -= typeof value === 'string' ? value.length + 1 : 2;
  if (budget.bytes < 0) throw refuse(`aliases expand past the limit of ${inMebibytes(LIMITS.aliasBytes)}`);
  if (path.length > LIMITS.depth) throw invalidManifest(place, { path: path.slice(0, 3), message: TOO_DEEP });
  if (Number.isNaN(value)) throw refuse('JSON has no such number; quote it');
  if (Array.isArray(value)) value.forEach((item, index) => checkExpansion(item, [...path, index], place, budget));
  for (const [key, field] of isObject(value) ? Object.entries(value) : []) {
    if (key === '[object Object]') throw refuse('a key is not text; is this a template that has not been rendered?');
    budget.bytes -= key.length;
    checkExpansion(field, [...path, key], place, budget);
  }
}

/** Reads UTF-8, or UTF-16 with its byte order mark, as kubectl does. */
function decodeText(file: string, bytes: Uint8Array): string {
  const encoding = { 0xff: 'utf-16le', 0xfe: 'utf-16be' }[bytes[0] ?? 0] ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  const badAt = text.search(encoding === 'utf-8' && !isUtf8(bytes) ? /[\0\ufffd]/ : /\0/);
  // Joining files with `cat` leaves their marks at the start of lines.
  if (badAt < 0) return text.replace(/^\ufeff+/gm, '');
  const line = text.slice(0, badAt).split('\n').length;
  throw invalidInput(`${file}:${line}: this is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8`);
}
