import type { KubeObject, Problem } from 'evenkeel';
import { isStandIn, type Secret } from 'evenkeel/engine';

import { accepted, type Parsed } from '../../../../../util/parsed.js';
import { ALLOWED_NAMESPACES } from '../../../gateway/rules/route-contests.js';
import type { KeyPair } from '../../../gateway/rules/translation.js';
import { mayUse } from '../../shared/rules/consent.js';
import { authorityOf, keyPairOf, UNREAD_PAIR } from '../../shared/rules/key-pair.js';
import { showKey } from '../../shared/rules/references.js';
import type { Cluster } from './cluster.js';
import { secretKeyOf } from './references.js';
import type { SecretReference } from './resources.js';

type SecretInputs = Pick<Cluster, 'secrets' | 'settings'>;

export type Read<T> = { ok: true; value: T } | { ok: false; problem: Problem };

/** The message is the same whether or not the object exists, which is not this tenant's to learn. */
export function notAllowed(field: string, kind: string, key: string, from: string): Problem {
  return {
    reason: 'ReferenceNotAllowed',
    message: `${field} names ${kind} ${showKey(key)}, which does not allow namespace ${from}`,
    fix: `Have its owner list ${from} in its annotation ${ALLOWED_NAMESPACES}, or add its namespace to --ingress-backend-namespaces.`,
  };
}

export function keyPairAt(
  owner: KubeObject,
  field: string,
  reference: SecretReference,
  inputs: SecretInputs,
): Read<KeyPair> {
  const fix = 'Put a PEM certificate in tls.crt and its private key in tls.key.';
  const parse = (secret: Secret) => (isStandIn(secret) ? accepted(UNREAD_PAIR) : keyPairOf(secret));
  return readAt(owner, field, reference, inputs, parse, fix);
}

export function authorityAt(
  owner: KubeObject,
  field: string,
  reference: SecretReference,
  inputs: SecretInputs,
): Read<string> {
  const parse = (secret: Secret) =>
    isStandIn(secret) ? accepted(UNREAD_PAIR.cert) : authorityOf(secret, ['cert', 'tls.crt', 'ca.crt']);
  return readAt(owner, field, reference, inputs, parse, 'Put the PEM certificate of the CA in ca.crt.');
}

function readAt<T>(
  owner: KubeObject,
  field: string,
  reference: SecretReference,
  { secrets, settings }: SecretInputs,
  parse: (secret: Secret) => Parsed<T>,
  fixOfContent: string,
): Read<T> {
  const [key, from = ''] = [secretKeyOf(owner, reference), owner.metadata.namespace];
  const secret = secrets.get(key);
  const failed = (reason: string, cause: string, fix: string): Read<T> => ({
    ok: false,
    problem: { reason, message: `${field}: Secret ${showKey(key)} ${cause}`, fix },
  });
  // A plan that may not read the Secret cannot see its owner's consent either.
  if (!isStandIn(secret) && !mayUse(from, key, secret, settings)) {
    return { ok: false, problem: notAllowed(field, 'Secret', key, from) };
  }
  if (!secret)
    return failed('TLSSecretMissing', 'does not exist', `Create Secret ${showKey(key)}, or wait for its issuer.`);
  const parsed = parse(secret);
  return parsed.ok ? parsed : failed('InvalidTLSSecret', parsed.error, fixOfContent);
}
