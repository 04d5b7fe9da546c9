import { CST, Lexer } from 'yaml';

import { LIMITS } from './limits.js';

/** No real value comes near this, since the API server would refuse its object. */
const LONGEST_VALUE = 1024 * 1024;

const NESTING = new Map([
  ['[', 1],
  ['{', 1],
  [']', -1],
  ['}', -1],
]);

/**
 * YAML wants each further line of a bracketed or quoted value indented past its key. kubectl does not, and people's
 * files show it. Indentation means nothing inside such a value, so adding some changes no value and no line number.
 */
export function withContinuationsIndented(text: string): string {
  let [done, rest] = ['', text];
  for (let start = firstCutShort(rest); start !== undefined; start = firstCutShort(rest)) {
    // At the top level of a document, no indentation is asked for.
    const length = lengthOfFirstValue(rest.slice(start, start + LONGEST_VALUE));
    if (length === undefined || done.length > LIMITS.bytes) break;
    const indent = ' '.repeat(Math.min(start - rest.lastIndexOf('\n', start), LIMITS.depth));
    done += rest.slice(0, start) + rest.slice(start, start + length).replaceAll('\n', `\n${indent}`);
    rest = rest.slice(start + length);
  }
  return done + rest;
}

/** Where the first value starts that a strict reader ends too early. */
function firstCutShort(text: string): number | undefined {
  for (const { start, isWhole } of valuesIn(text)) if (!isWhole) return start;
  return undefined;
}

function lengthOfFirstValue(text: string): number | undefined {
  const [first] = valuesIn(text);
  return first?.isWhole ? first.end : undefined;
}

/** The outermost bracketed or quoted values. */
function* valuesIn(text: string): Iterable<{ start: number; end: number; isWhole: boolean }> {
  let [start, end, depth, isScalarNext] = [0, 0, 0, false];
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.FLOW_END) yield { start, end, isWhole: false };
    if (lexeme === CST.SCALAR) isScalarNext = true;
    if (lexeme === CST.SCALAR || lexeme === CST.FLOW_END || lexeme === CST.DOCUMENT) continue;

    if (depth === 0) start = end;
    end += lexeme.length;
    // A block scalar's text may start with anything.
    const [step, isQuoted] = isScalarNext ? [0, false] : [NESTING.get(lexeme) ?? 0, /^["']/.test(lexeme)];
    isScalarNext = false;
    depth = Math.max(0, depth + step);
    if (isQuoted && !isClosed(lexeme)) yield { start, end, isWhole: false };
    else if (depth === 0 && (isQuoted || step < 0)) yield { start, end, isWhole: true };
  }
}

function isClosed(quoted: string): boolean {
  const quote = quoted.charAt(0);
  return quoted
    .slice(1)
    .replace(quote === '"' ? /\\./gs : /''/g, '')
    .endsWith(quote);
}
