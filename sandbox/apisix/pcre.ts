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
  ['\\Z', '$'],
  ['\\K', ''],
  ['(?P<', '(?<'],
  ['(?>', '(?:'],
]);

const TOKEN = /\\Q.*?(?:\\E|$)|\\.|\[(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?P<|\(\?>|[*+?}]\+/gs;

/**
 * Compiles a PCRE pattern, or gives nothing when it is malformed. Atomic groups and possessive quantifiers become
 * ordinary ones, so they may match a little more than they do in APISIX.
 */
export function compilePcre(pattern: string, ignoreCase = false): RegExp | undefined {
  const [inline = '', letters = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const flags = [...new Set(ignoreCase ? `${letters}i` : letters)].join('');
  try {
    return new RegExp(pattern.slice(inline.length).replace(TOKEN, respell), flags);
  } catch {
    return undefined;
  }
}

function respell(token: string): string {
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
