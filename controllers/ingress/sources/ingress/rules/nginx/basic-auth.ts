import { type Secret, secretText } from 'evenkeel/engine';

import { accepted, type Parsed, refused } from '../../../../../../util/parsed.js';
import { bytesOf, largerThan, LIMITS } from '../../../shared/rules/limits.js';
import type { Cluster } from '../cluster.js';
import { readObject } from './objects.js';
import { basicAuthScript } from './scripts.js';
import { matching, oneOf, type Values } from './values.js';

/** A check holds up a worker that every tenant shares, so costlier hashes than these are refused. */
const HASH_FORMATS = [
  /^\$(?:apr1|1)\$[^$]{0,8}\$[./\w]{22}$/,
  /^\$2[aby]\$(?:0\d|10)\$[./\w]{53}$/,
  /^\$[56]\$(?:rounds=\d{1,5}\$)?(?!rounds=)[^$]{0,16}\$[./\w]+$/,
  /^\{S?SHA\}[\w+/=]{28,100}$/,
  /^\{PLAIN\}./,
  /^[./A-Za-z\d]{13}$/,
];

/** The script that checks a password, if the Ingress asks for one. It holds the hashes. */
export function readBasicAuth(values: Values, { secrets }: Cluster): string | undefined {
  if (values.text('auth-type') === undefined && values.text('auth-secret') === undefined) return undefined;
  for (const name of ['auth-type', 'auth-secret'] as const) {
    if (values.text(name) !== undefined) continue;
    values.refuse(name, 'is missing, and a login needs it', 'Set both auth-type and auth-secret.', 'InvalidAnnotation');
  }
  const type = values.read('auth-type', oneOf('basic'));
  const isMap = values.read('auth-secret-type', oneOf('auth-file', 'auth-map')) === 'auth-map';
  const realm = values.read('auth-realm', matching(/^[^"\\\p{Cc}]{1,200}$/u, 'one line without quotes')) ?? '';
  const users = readObject(values, 'auth-secret', {
    kind: 'Secret',
    objects: secrets,
    parse: (secret) => usersIn(secret, isMap),
    unread: {},
  });
  return type && users && basicAuthScript(realm, users);
}

function usersIn(secret: Secret, isMap: boolean): Parsed<Record<string, string>> {
  if (bytesOf(secret.data ?? {}) > LIMITS.objectBytes) return refused(largerThan(LIMITS.objectBytes));
  const text = isMap
    ? Object.keys(secret.data ?? {})
        .map((user) => `${user}:${secretText(secret, user) ?? ''}`)
        .join('\n')
    : secretText(secret, 'auth');
  if (text === undefined) return refused('has no key "auth"');

  const users = new Map<string, string>();
  for (const [index, line] of text.split('\n').entries()) {
    const [user = '', hash = ''] = line.trim().split(':');
    if (user === '' || user.startsWith('#') || users.has(user)) continue;
    if (!HASH_FORMATS.some((format) => format.test(hash))) {
      return refused(`has in entry ${index + 1} no hash of a known format, or bcrypt with a cost above 10`);
    }
    users.set(user, hash);
  }
  return accepted(Object.fromEntries(users));
}
