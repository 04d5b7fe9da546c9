import { X509Certificate } from 'node:crypto';

import { someOf } from '../../../../../../util/text.js';
import { namesHost } from '../../../../gateway/rules/server-names.js';
import type { Certificate, KeyPair } from '../../../../gateway/rules/translation.js';
import type { Dated } from './dated.js';

const EXPIRING_MS = 14 * 86_400_000;

/** Issuers renew with a third of a certificate's life left, so a short-lived one is overdue only at half of that. */
const OVERDUE_SHARE = 1 / 6;

/** Many Ingresses may share a Secret, and so a pair. */
const parsed = new WeakMap<KeyPair, X509Certificate>();

/** The certificates that a client refuses, or soon will. One that cannot be read blocks its run, which says so. */
export function certificateFindings(certificates: readonly Certificate[]): Dated[] {
  return certificates.flatMap(({ field, snis, pair }): Dated[] => {
    if (!pair) return [];
    const certificate = parsed.get(pair) ?? new X509Certificate(pair.cert);
    parsed.set(pair, certificate);
    const [start, end] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
    const overdue = end - Math.min(EXPIRING_MS, (end - start) * OVERDUE_SHARE);
    const at = (time: number) => `${new Date(time || 0).toISOString().slice(0, 19)}Z`;
    const finding = (reason: string, cause: string, fix = 'Renew it, or find out why its issuer has not.') => ({
      reason,
      message: `${field}: the certificate ${cause}`,
      fix,
    });

    const unnamed = snis.filter((sni) => !namesHost(certificate, sni));
    const names = pair.dnsNames.length > 0 ? someOf(pair.dnsNames) : 'no DNS name';
    const wrongHost = `is for ${names}, and not for ${someOf(unnamed)}`;
    return [
      ...(unnamed.length > 0
        ? [{ finding: finding('CertificateWrongHost', wrongHost, 'Issue one for these hosts.') }]
        : []),
      {
        finding: finding('CertificateNotYetValid', `is not valid before ${at(start)}`, "Check its issuer's clock."),
        until: start,
      },
      { finding: finding('CertificateExpiring', `expires at ${at(end)}`), from: overdue, until: end },
      { finding: finding('CertificateExpired', `expired at ${at(end)}`), from: end },
    ];
  });
}
