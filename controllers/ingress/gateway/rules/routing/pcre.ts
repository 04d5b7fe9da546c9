import { Script } from 'node:vm';

// APISIX's patterns are PCRE. They run here on JavaScript's engine, with the common spellings translated.

const POSIX_CLASSES: Record<string, string> = {
  alnum: 'A-Za-z0-9',
  alpha: 'A-Za-z',
  digit: '0-9',
  lower: 'a-z',
  space: '\\s',
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};

const SPELLINGS = new Map([
  ['\\A', '^'],
  ['\\z', '$'],
  ['\\Z', '(?=\\n?$)'],
  ['\\K', ''],
  ['(?P<', '(?<'],
  ['(?>', '(?:'],
]);

const TOKEN =
  /\\Q.*?(?:\\E|$)|\\.|\[(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?P<|\(\?>|\(\?[ims]*(?:-[ims]+)?[:)]|[*+?}]\+|[.$()]/gs;

/** Flags count only where nothing but anchors and the start of a group comes before them. */
const LEADING_FLAGS = /(?<=^(?:\^|\\A|\(\?:)*)\(\?([ims]+)\)/;

/** Flags for one group, or for the rest of one. Node 20 has neither. */
const INNER_FLAGS = /^\(\?([ims]*)(?:-([ims]+))?([:)])$/;

/** What JavaScript accepts but reads otherwise, once the escapes that both read alike are taken out. */
const READ_ALIKE =
  /\\Q.*?(?:\\E|$)|\\(?:x[\da-fA-F]{2}|[dDwWsSbBAzZnrtf]|\W|_)|\[:(?:alnum|alpha|digit|lower|space|upper|word|xdigit):\]/gs;
const READ_OTHERWISE = /\\|\(\?>|[*+?}]\+|\[\^?\]|\[:\^?\w+:\]|\{,|\(\?[\w-]*m/;

/** Letter case is ignored in a whole pattern or not at all, so a pattern that changes it part way is only a guess. */
const CHANGES_CASE = /\(\?[ms-]*i/;

/** A repeated group, or many repeats, can backtrack for hours. PCRE gives up at a limit, and so must we. */
const MAY_BACKTRACK = /\)[*+{]|(?:[*+?}][^*+?}]*){6}/;
const TIME_LIMIT_MS = 250;
const LIMITED_SEARCH = new Script('pattern.exec(subject)?.[0]');

export interface Search {
  /** The first text that the pattern matches. */
  match?: string;
  /** Whether PCRE is sure to find the same. */
  isCertain: boolean;
}

/**
 * Compiles a PCRE pattern, or gives nothing when it is malformed. Atomic groups and possessive quantifiers become
 * ordinary ones, so they may match a little more than they do in APISIX.
 */
export function compilePcre(pattern: string, ignoreCase = false): RegExp | undefined {
  const [, letters = ''] = LEADING_FLAGS.exec(pattern) ?? [];
  const flags = [...new Set(ignoreCase ? `${letters}i` : letters)].join('');
  try {
    return new RegExp(respelled(pattern.replace(LEADING_FLAGS, ''), flags), flags.replace('s', ''));
  } catch {
    return undefined;
  }
}

/** APISIX matches bytes, so `.` is one byte of a character. */
export function search(source: string, text: string, ignoreCase = false): Search {
  const asBytes = (characters: string) => Buffer.from(characters).toString('latin1');
  const [pattern, subject] = [compilePcre(asBytes(source), ignoreCase), asBytes(text)];
  if (!pattern) return { isCertain: false };
  const bare = source.replace(READ_ALIKE, 'x');
  try {
    const match: unknown = MAY_BACKTRACK.test(bare)
      ? LIMITED_SEARCH.runInNewContext({ pattern, subject }, { timeout: TIME_LIMIT_MS })
      : pattern.exec(subject)?.[0];
    const isCertain = !READ_OTHERWISE.test(bare) && !CHANGES_CASE.test(bare.replace(LEADING_FLAGS, ''));
    return typeof match === 'string' ? { match: Buffer.from(match, 'latin1').toString(), isCertain } : { isCertain };
  } catch {
    return { isCertain: false };
  }
}

function respelled(pattern: string, flags: string): string {
  let current = flags;
  const outer: string[] = [];
  return pattern.replace(TOKEN, (token) => {
    const [, on = '', off = '', end] = INNER_FLAGS.exec(token) ?? [];
    if (token.startsWith('(') && end !== ')') outer.push(current);
    if (token === ')') current = outer.pop() ?? current;
    if (end === undefined) return respell(token, current);
    current = `${current}${on}`.replace(/./g, (letter) => (off.includes(letter) ? '' : letter));
    return end === ':' ? '(?:' : '';
  });
}

function respell(token: string, flags: string): string {
  // For PCRE only a line feed ends a line, and `$` also matches before one that ends the text.
  if (token === '.') return flags.includes('s') ? '[^]' : '[^\\n]';
  if (token === '$' && !flags.includes('m')) return '(?=\\n?$)';
  if (token.startsWith('\\Q'))
    return token
      .slice(2)
      .replace(/\\E$/, '')
      .replace(/[^\w\s]/g, '\\$&');
  if (token.startsWith('['))
    return token.replace(/\[:(\w+):\]/g, (whole, name: string) => POSIX_CLASSES[name] ?? whole);
  if (/^[*+?}]\+$/.test(token)) return token.charAt(0);
  return SPELLINGS.get(token) ?? token;
}
