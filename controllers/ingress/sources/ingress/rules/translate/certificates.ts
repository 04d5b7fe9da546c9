import { createPrivateKey, X509Certificate } from 'node:crypto';

import { distinct } from '../../../../../../engine/rules/collections.js';
import type { Certificate, KeyPair } from '../../../../gateway/rules/translation.js';
import { type Secret, secretText } from '../../../../../../engine/rules/kubernetes/core.js';
import { keyOf } from '../../../../../../engine/rules/kubernetes/ref.js';
import { isStandIn } from '../../../../../../engine/rules/kubernetes/unreadable-secret.js';
import { accepted, type Parsed, refused } from '../../../../../../engine/rules/parsed.js';
import type { Cluster } from '../cluster.js';
import { showKey } from '../references.js';
import type { Ingress } from '../resources.js';
import { largerThan, LIMITS, overLimit } from './limits.js';

/** Many Ingresses may share a Secret, and checking a pair costs about a millisecond. */
const checked = new WeakMap<Secret, Parsed<KeyPair>>();

/** All Secrets that a plan may not read give this one pair, so that it reports no contest between them. */
const UNREAD_PAIR: KeyPair = { cert: 'unread', key: 'unread', dnsNames: [] };

/** The result holds private keys. */
export function certificatesOf({ metadata, spec }: Ingress, secrets: Cluster['secrets']): Certificate[] {
  const { namespace = '' } = metadata;
  let bytes = 0;
  return (spec?.tls ?? []).slice(0, LIMITS.entries + 1).flatMap(({ hosts, secretName = '' }, index): Certificate[] => {
    const key = keyOf({ namespace, name: secretName });
    const field = `spec.tls[${index}]`;
    const entry = { name: `Ingress_${namespace}_${metadata.name}_${index}`, field, snis: serverNames(hosts ?? []) };
    const failed = (reason: string, cause: string, fix: string) => [
      { ...entry, problem: { reason, message: `${field}: Secret ${showKey(key)} ${cause}`, fix } },
    ];

    // With no names, such an entry keeps whichever certificates the gateway has for it and for those after it.
    const past = (cause: string) => [
      { ...entry, snis: [], problem: overLimit(`spec.tls ${cause}`, 'Split the Ingress.') },
    ];
    if (index === LIMITS.entries) return past(`has more than ${LIMITS.entries} entries`);
    if (!secretName) return [];

    const secret = secrets.get(key);
    if (!secret) {
      return failed('TLSSecretMissing', 'does not exist', `Create Secret ${showKey(key)}, or wait for its issuer.`);
    }
    if (isStandIn(secret)) return entry.snis.length > 0 ? [{ ...entry, pair: UNREAD_PAIR }] : [];
    const pair = checked.get(secret) ?? keyPairOf(secret);
    checked.set(secret, pair);
    if (!pair.ok) {
      return failed('InvalidTLSSecret', pair.error, 'Put a PEM certificate in tls.crt and its private key in tls.key.');
    }
    bytes += pair.value.cert.length + pair.value.key.length;
    if (bytes > LIMITS.totalBytes) return past(`with its certificates ${largerThan(LIMITS.totalBytes)}`);
    const snis = entry.snis.length > 0 ? entry.snis : serverNames(pair.value.dnsNames.filter((name) => name !== '*'));
    if (snis.length === 0) {
      return failed('InvalidTLSSecret', 'holds a certificate with no DNS name', `List the hosts in ${field}.hosts.`);
    }
    return [{ ...entry, snis, pair: pair.value }];
  });
}

export function serverNames(hosts: readonly string[]): string[] {
  return distinct(hosts.map((host) => host.trim().toLowerCase()).filter(Boolean));
}

/** APISIX accepts a key that does not match its certificate, and then fails every handshake. */
function keyPairOf(secret: Secret): Parsed<KeyPair> {
  const [certField, keyField] = secretText(secret, 'cert') === undefined ? ['tls.crt', 'tls.key'] : ['cert', 'key'];
  const cert = secretText(secret, certField);
  const key = secretText(secret, keyField);
  if (!cert || !key) return refused(`has no ${cert ? keyField : certField}`);
  if (cert.length + key.length > LIMITS.objectBytes) return refused(largerThan(LIMITS.objectBytes));

  const certificate = unlessThrown(() => new X509Certificate(cert));
  if (!certificate) return refused(`holds no PEM certificate in ${certField}`);
  const privateKey = unlessThrown(() => createPrivateKey(key));
  if (!privateKey) return refused(`holds no unencrypted PEM private key in ${keyField}`);
  if (!certificate.checkPrivateKey(privateKey)) return refused('holds a key that does not match its certificate');

  const alternatives = certificate.subjectAltName?.split(', ') ?? [];
  return accepted({ cert, key, dnsNames: alternatives.flatMap((name) => /^DNS:([^"]+)$/.exec(name)?.[1] ?? []) });
}

function unlessThrown<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
