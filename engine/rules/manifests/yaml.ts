import { FAILSAFE_SCHEMA, loadAll, type State, Type, YAMLException } from 'js-yaml';

import { isObject } from '../json.js';
import { inMebibytes, LIMITS, TOO_DEEP } from './limits.js';
import { invalidManifest, type Path, type Place } from './place.js';
import { resolvePlain } from './scalars.js';

export interface Document {
  value: unknown;
  place: Place;
}

/** What the files may still come to with their aliases written out. Many small expansions add up as a large one does. */
export interface Budget {
  bytes: number;
}

const scalar = (tag: string, construct: (text: string) => unknown): Type =>
  new Type(`tag:yaml.org,2002:${tag}`, { kind: 'scalar', construct });

const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    scalar('plain', resolvePlain),
  ],
  explicit: [
    ...['null', 'bool', 'int', 'float'].map((tag) => scalar(tag, resolvePlain)),
    scalar('binary', (text) => Buffer.from(text, 'base64').toString()),
  ],
});

/** Causes that the parser's words do not name, by a sign in the lines where it stopped. */
const HINTS: [sign: RegExp, cause: string][] = [
  [/\u00a0/, 'there is a no-break space; use an ordinary one'],
  [/^\s*```/m, 'there is a Markdown fence; remove it'],
  [/^\s*\/[/*]/m, 'JSON has no comments, and those of YAML start with #'],
  [/\{\{/, 'is this a template that has not been rendered?'],
  [/\}\s*^\{/m, 'separate JSON objects with a line of ---, or put them in a List'],
];

/** Reads YAML, and so JSON. Values that an alias repeats are shared, so they must not be changed in place. */
export function yamlDocuments(file: string, text: string, budget: Budget): Document[] {
  const starts: number[] = [];
  let depth = 0;
  const listener = (event: string, { line }: State): void => {
    if (event === 'open' && depth === 0) starts.push(line + 1);
    depth += event === 'open' ? 1 : -1;
  };
  // With `json`, the last of two entries for a key wins, as in kubectl.
  const options = { schema: KUBECTL_SCHEMA, json: true, listener, maxDepth: LIMITS.depth + 2, maxTotalMergeKeys: 1e6 };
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
