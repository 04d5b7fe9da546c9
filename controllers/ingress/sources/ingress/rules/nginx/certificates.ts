import { distinct, groupBy } from '../../../../../../util/collections.js';
import { quote } from '../../../../../../util/text.js';
import { wildcardOf } from '../../../../gateway/rules/claims.js';
import type { Certificate } from '../../../../gateway/rules/translation.js';
import { serverNames } from '../../../shared/rules/key-pair.js';
import type { Cluster } from '../cluster.js';
import { INGRESS_NAMING } from '../naming.js';
import { certificatesOf } from '../translate/certificates.js';
import type { ClientCheck } from './client-certificates.js';
import { differs } from './findings.js';
import { clientCheckRefused } from './host-rules.js';
import type { HostLocation } from './layout.js';
import { isAcmeChallenge } from './locations.js';
import type { Main } from './member.js';

function covers(names: readonly string[], host: string): boolean {
  return names.includes(host) || names.includes(wildcardOf(host));
}

function certificateFor(host: string, certificates: readonly Certificate[]): Certificate | undefined {
  const usable = certificates.filter(({ pair }) => pair);
  return (
    usable.find(({ snis }) => snis.includes(host)) ??
    usable.find(({ snis, pair }) => covers([...snis, ...serverNames(pair?.dnsNames ?? [])], host))
  );
}

/**
 * Blocks the locations of a host that checks clients and has no certificate. A client could otherwise connect under
 * another tenant's server name, be verified by that tenant's CA, and then ask for this host.
 */
export function requireCertificate(
  host: string,
  locations: readonly HostLocation[],
  { secrets }: Cluster,
): HostLocation[] {
  const checking = distinct(locations.flatMap(({ entry, rules }) => (rules.clientCheck ? entry.member : [])));
  const isCertified = checking.some(({ ingress }) => certificateFor(host, certificatesOf(ingress, secrets)));
  return locations.map((location) => {
    const { entry, rules } = location;
    if (isCertified || !rules.clientCheck || isAcmeChallenge(entry)) return location;
    entry.member.values.reportOfHost(clientCheckRefused(host, 'no Ingress has a certificate for it in spec.tls'));
    return { ...location, rules: { ...rules, isBlocked: true } };
  });
}

/**
 * An Ingress's certificates, which hold private keys. Each also serves the Ingress's other names that it is valid for.
 * The gateway checks clients per certificate, so one whose names demand different checks is written once for each.
 */
export function nginxCertificates(
  member: Main,
  locations: readonly HostLocation[],
  { secrets }: Cluster,
): Certificate[] {
  const { ingress } = member;
  const listed = certificatesOf(ingress, secrets);
  if (listed.length === 0) return listed;
  const checks = new Map(locations.flatMap(({ place, rules }) => place.hosts.map((host) => [host, rules.clientCheck])));
  const named = distinct(listed.flatMap(({ snis }) => snis));
  const isWanted = ([host, check]: [string, ClientCheck | undefined]) =>
    check ? !named.includes(host) : !covers(named, host);
  const added = [...checks].filter(isWanted).map(([host]) => ({ host, certificate: certificateFor(host, listed) }));

  let position = ingress.spec?.tls?.length ?? 0;
  return listed.flatMap((certificate) => {
    if (!certificate.pair) return certificate;
    const snis = [...certificate.snis, ...added.flatMap((each) => (each.certificate === certificate ? each.host : []))];
    const groups = groupBy(snis, (host) => `${checks.get(host)?.depth ?? ''} ${checks.get(host)?.ca ?? ''}`);
    return [...groups.values()].map((hosts, index) => {
      const check = checks.get(hosts[0]);
      const name = index === 0 ? certificate.name : INGRESS_NAMING.certificateName(ingress.metadata, position++);
      return { ...certificate, name, snis: hosts, client: check && { ca: check.ca, depth: check.depth } };
    });
  });
}

/** ingress-nginx answers a host that `spec.tls` gives no Secret with a default certificate, and the gateway has none. */
export function reportUncertified(mains: readonly Main[]): void {
  const listedBy = ({ ingress, hosts }: Main) =>
    (ingress.spec?.tls ?? []).flatMap((tls) =>
      tls.secretName ? (tls.hosts?.length ? serverNames(tls.hosts) : hosts) : [],
    );
  const listed = new Set(mains.flatMap(listedBy));
  for (const { ingress, hosts, values } of mains) {
    const host = hosts.find((each) => each !== '' && !listed.has(each) && !listed.has(wildcardOf(each)));
    if (!ingress.spec?.tls?.length || host === undefined) continue;
    values.report(
      differs({
        reason: 'NoDefaultCertificate',
        message: `spec.tls names no Secret for host ${quote(host)}, and the gateway has no default certificate`,
        fix: 'List the host with a secretName, unless another certificate on the gateway covers it.',
        example: `GET https://${host.replace('*', 'any')}/ may get a TLS error`,
      }),
    );
  }
}
