import { FAILSAFE_SCHEMA, load, Type, YAMLException } from 'js-yaml';

import { accepted, type Parsed, refused } from '../../util/parsed.js';

const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NOT_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;
const PREFIXED = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/**
 * What unquoted text means to kubectl, which follows no edition of YAML exactly: `yes` is a boolean and `0644` is
 * octal, as in 1.1, but dates and `1:30` stay text.
 */
function resolvePlain(text: string): string | number | boolean | null {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (NOT_FINITE.test(text)) return NaN;
  if (!/^[-+.\d]/.test(text)) return text;

  const digits = text.replaceAll('_', '');
  const [, sign, prefixed] = PREFIXED.exec(digits) ?? [];
  if (prefixed !== undefined) {
    const magnitude = Number(prefixed.replace(/^0(?=\d)/, '0o'));
    if (magnitude < 2 ** 64) return sign === '-' ? -magnitude : magnitude;
  }
  // A commit hash such as 12e3456 overflows, and so stays text.
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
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

/** Has js-yaml read as kubectl does. With `json`, the last of two entries for a key wins. */
export const AS_KUBECTL = { schema: KUBECTL_SCHEMA, json: true };

/** Reads one document of YAML or JSON. An error gives only the line, because the text there may be a credential. */
export function parseYaml(text: string): Parsed<unknown> {
  try {
    return accepted(load(text, AS_KUBECTL));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    return refused(
      error.reason.includes('single document')
        ? 'more than one YAML document'
        : `invalid YAML on line ${error.mark.line + 1}`,
    );
  }
}
