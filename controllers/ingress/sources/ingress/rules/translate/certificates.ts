import { isStandIn, keyOf } from 'evenkeel/engine';

import type { Certificate } from '../../../../gateway/rules/translation.js';
import { keyPairOf, serverNames, UNREAD_PAIR } from '../../../shared/rules/key-pair.js';
import { largerThan, LIMITS, overLimit } from '../../../shared/rules/limits.js';
import { showKey } from '../../../shared/rules/references.js';
import type { Cluster } from '../cluster.js';
import { INGRESS_NAMING } from '../naming.js';
import type { Ingress } from '../resources.js';

/** The result holds private keys. */
export function certificatesOf({ metadata, spec }: Ingress, secrets: Cluster['secrets']): Certificate[] {
  const { namespace = '' } = metadata;
  let bytes = 0;
  return (spec?.tls ?? []).slice(0, LIMITS.entries + 1).flatMap(({ hosts, secretName = '' }, index): Certificate[] => {
    const key = keyOf({ namespace, name: secretName });
    const field = `spec.tls[${index}]`;
    const entry = { name: INGRESS_NAMING.certificateName(metadata, index), field, snis: serverNames(hosts ?? []) };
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
    const pair = keyPairOf(secret);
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
