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

const TOKEN = /\\Q.*?(?:\\E|$)|\\.|\[(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?P<|\(\?>|[*+?}]\+|[.$]/gs;

/** Flags count only where nothing but anchors and the start of a group comes before them. */
const LEADING_FLAGS = /(?<=^(?:\^|\\A|\(\?:)*)\(\?([ims]+)\)/;

/**
 * Compiles a PCRE pattern, or gives nothing when it is malformed. Atomic groups and possessive quantifiers become
 * ordinary ones, so they may match a little more than they do in APISIX.
 */
export function compilePcre(pattern: string, ignoreCase = false): RegExp | undefined {
  const [, letters = ''] = LEADING_FLAGS.exec(pattern) ?? [];
  const flags = [...new Set(ignoreCase ? `${letters}i` : letters)].join('');
  try {
    const source = pattern.replace(LEADING_FLAGS, '').replace(TOKEN, (token) => respell(token, flags));
    return new RegExp(source, flags);
  } catch {
    return undefined;
  }
}

/** The first text in `subject` that the pattern matches. APISIX matches bytes, so `.` is one byte of a character. */
export function firstMatch(pattern: string, subject: string, ignoreCase = false): string | undefined {
  const asBytes = (text: string) => Buffer.from(text).toString('latin1');
  const match = compilePcre(asBytes(pattern), ignoreCase)?.exec(asBytes(subject));
  return match ? Buffer.from(match[0], 'latin1').toString() : undefined;
}

function respell(token: string, flags: string): string {
  // For PCRE only a line feed ends a line, and `$` also matches before one that ends the text.
  if (token === '.' && !flags.includes('s')) return '[^\\n]';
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
