import { truncate } from './text.js';

// Text from the cluster must stay text. Backslashes cannot ensure that, because the UI links a bare address even when
// it is escaped. A code span is the one place where Markdown interprets nothing.

const LONGEST = 600;

/** A quoted string or else a word, apart from the punctuation around it. */
const TOKEN = /(\(?)("(?:[^"\\]|\\.)*"|\S+?)([).,;:]*)(?= |$)/g;
const PLAIN_WORD = /^(?!www$)[\p{L}\p{N}][\p{L}\p{N}'%-]*$/iu;

/** Plain words stay prose, and all else becomes code, which also sets names off. A line must begin with our own words. */
export function prose(text: string): string {
  return oneLine(text).replace(TOKEN, (_token, before: string, word: string, after: string) => {
    const command = /^"(evenkeel .*)"$/.exec(word)?.[1];
    return before + (PLAIN_WORD.test(word) ? word : code(command ?? word)) + after;
  });
}

export function code(text: string): string {
  const line = oneLine(text);
  const longestRun = Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  return longestRun > 0 || line === '' ? `${fence} ${line} ${fence}` : fence + line + fence;
}

function oneLine(text: string): string {
  return truncate(text, LONGEST).replace(/[\s\p{Cc}\p{Cf}]+/gu, ' ');
}
