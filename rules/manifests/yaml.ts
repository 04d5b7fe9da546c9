import { Composer, type CST, type ErrorCode, isAlias, isMap, isScalar, Lexer, LineCounter, Parser } from 'yaml';
import type { Alias, ParsedNode, Scalar, YAMLMap } from 'yaml';

import { isObject, type Json } from '../json.js';
import { withContinuationsIndented } from './continuation-lines.js';
import { inMebibytes, LIMITS, TOO_DEEP } from './limits.js';
import { invalidManifest, type Path, type Place } from './place.js';
import { resolvePlain } from './scalars.js';

export interface Document {
  value: Json;
  place: Place;
}

/** Shared by all files, since many small expansions add up as one large one does. */
export interface AliasBudget {
  bytes: number;
}

/** The library's own messages quote the text, which may be a secret. */
const SYNTAX_ERRORS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape; use single quotes',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing, or a line needs indenting',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its ": ", or the indentation is wrong',
  TAB_AS_INDENT: 'YAML is indented with spaces, not tabs',
};

/** What pasting leaves on a line, and no editor makes obvious. */
const PASTED: [sign: RegExp, cause: string][] = [
  [/\u00a0/, 'the line has a no-break space; use an ordinary one'],
  [/^\s*```/, 'the line is a Markdown fence; remove it'],
  [/^\s*\/[/*]/, 'JSON has no comments, and those of YAML start with #'],
];

/** Reads YAML as kubectl does. Values that an alias repeats are shared, so they must not be changed in place. */
export function yamlDocuments(file: string, text: string, budget: AliasBudget): Document[] {
  const allowance = budget.bytes;
  const strictly = read(file, text, budget);
  if (!(strictly instanceof Error)) return strictly;

  const indented = withContinuationsIndented(text);
  budget.bytes = allowance;
  const leniently = indented === text ? strictly : read(file, indented, budget);
  // A quote left open swallows the lines after it, and the first error is then the one that points at it.
  if (leniently instanceof Error) throw strictly;
  return leniently;
}

/** Returns a syntax error, and throws any other. */
function read(file: string, text: string, budget: AliasBudget): Document[] | Error {
  const lines = new LineCounter();
  const placeAt = (document: number, offset: number): Place => ({ file, document, line: lines.linePos(offset).line });
  const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false, strict: false });

  const documents: Document[] = [];
  for (const { contents, errors, range } of composer.compose(tokensOf(text, lines, placeAt))) {
    const document = documents.length + 1;
    if (errors[0]) {
      const [offset] = errors[0].pos;
      const { col } = lines.linePos(offset);
      const [line = ''] = text.slice(offset - col + 1).split('\n', 1);
      const cause = PASTED.find(([sign]) => sign.test(line))?.[1] ?? SYNTAX_ERRORS[errors[0].code];
      const message = `invalid YAML or JSON at column ${col}: ${cause ?? 'something is out of place'}`;
      return invalidManifest(placeAt(document, offset), { path: [], message });
    }
    const { value } = new Converter(budget, (offset) => placeAt(document, offset)).convert(contents, []);
    documents.push({ value, place: placeAt(document, (contents?.range ?? range)[0]) });
  }
  return documents;
}

/** Drives the parser by hand, to stop at a limit before the document is in memory or its recursion has begun. */
function* tokensOf(
  text: string,
  lines: LineCounter,
  placeAt: (document: number, offset: number) => Place,
): Iterable<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let [document, tokens] = [1, 0];
  const refuse = (message: string): Error => invalidManifest(placeAt(document, parser.offset), { path: [], message });

  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') [document, tokens] = [document + 1, 0];
      yield token;
    }
    // The stack also holds the document, and the scalar being read.
    if (parser.stack.length > LIMITS.depth + 2) throw refuse(TOO_DEEP);
    if (++tokens > LIMITS.tokens) {
      throw refuse(`it has more than the limit of ${LIMITS.tokens} YAML tokens; split it, or save it as JSON`);
    }
  }
  yield* parser.end();
}

/** A value, with the size and nesting that it would have if its aliases were written out. */
interface Measured {
  value: Json;
  bytes: number;
  depth: number;
}

class Converter {
  readonly #anchors = new Map<string, Measured | 'open'>();

  constructor(
    private readonly budget: AliasBudget,
    private readonly placeAt: (offset: number) => Place,
  ) {}

  convert(node: ParsedNode | null, path: Path): Measured {
    if (node === null) return { value: null, bytes: 1, depth: 0 };
    if (isAlias(node)) return this.#expand(node, path);
    if (node.anchor) this.#anchors.set(node.anchor, 'open');

    let measured: Measured;
    if (isScalar(node)) measured = { value: this.#scalar(node, path), bytes: node.source.length + 2, depth: 0 };
    else if (isMap(node)) measured = this.#map(node, path);
    else {
      const items = node.items.map((item, index) => this.convert(item, [...path, index]));
      measured = { value: items.map(({ value }) => value), ...around(items) };
    }
    if (node.anchor) this.#anchors.set(node.anchor, measured);
    return measured;
  }

  #expand(alias: Alias.Parsed, path: Path): Measured {
    const target = this.#anchors.get(alias.source);
    if (!target) throw this.#refuse(alias, path, 'an alias names no anchor; quote a value that starts with *');
    if (target === 'open') throw this.#refuse(alias, path, 'an alias is inside its own anchor');
    if (path.length + target.depth > LIMITS.depth) throw this.#refuse(alias, path, TOO_DEEP);
    this.budget.bytes -= target.bytes;
    if (this.budget.bytes >= 0) return target;
    throw this.#refuse(alias, path, `aliases expand past the limit of ${inMebibytes(LIMITS.aliasBytes)}`);
  }

  #scalar(node: Scalar.Parsed, path: Path): Json {
    const tag = node.tag?.replace('tag:yaml.org,2002:', '');
    if (tag === 'binary') return Buffer.from(node.source, 'base64').toString();
    const isText = tag === undefined ? node.type !== 'PLAIN' : !['null', 'bool', 'int', 'float'].includes(tag);
    const value = isText ? node.source : resolvePlain(node.source);
    if (Number.isNaN(value)) throw this.#refuse(node, path, 'JSON has no such number; quote it');
    return value;
  }

  /** In kubectl the last of two entries for a key wins, even when it comes from a merge. */
  #map(node: YAMLMap.Parsed, path: Path): Measured {
    const parts: Measured[] = [];
    const entries = node.items.flatMap((pair): [string, Json][] => {
      const key = this.convert(pair.key, path);
      if (typeof key.value === 'object') {
        throw this.#refuse(pair.key, path, 'a key is not text; is this a template that has not been rendered?');
      }
      const name = String(key.value);
      const entry = this.convert(pair.value, [...path, name]);
      parts.push(key, entry);
      if (name !== '<<' || !isScalar(pair.key) || pair.key.type !== 'PLAIN') return [[name, entry.value]];

      const sources = [entry.value].flat();
      if (!sources.every((source) => isObject(source))) throw this.#refuse(pair.key, path, '<< merges only maps');
      return sources.toReversed().flatMap((source) => Object.entries(source));
    });
    return { value: Object.fromEntries(entries), ...around(parts) };
  }

  #refuse({ range }: ParsedNode, path: Path, message: string): Error {
    return invalidManifest(this.placeAt(range[0]), { path, message });
  }
}

function around(parts: Measured[]): Omit<Measured, 'value'> {
  return {
    bytes: parts.reduce((sum, { bytes }) => sum + bytes, 2),
    depth: parts.reduce((most, { depth }) => Math.max(most, depth), 0) + 1,
  };
}
