import { distinct, groupBy } from '../../../../../../engine/rules/collections.js';
import { quote } from '../../../../../../engine/rules/text.js';
import { wildcardOf } from '../../../../gateway/rules/claims.js';
import type { Certificate } from '../../../../gateway/rules/translation.js';
import { serverNames } from '../../../shared/rules/key-pair.js';
import type { Cluster } from '../cluster.js';
import { INGRESS_NAMING } from '../naming.js';
import { certificatesOf } from '../translate/certificates.js';
import type { ClientCheck } from './client-certificates.js';
import { differs } from './findings.js';
import type { Sited } from './hosts.js';
import type { Main } from './member.js';

function covers(names: readonly string[], host: string): boolean {
  return names.includes(host) || names.includes(wildcardOf(host));
}

/**
 * An Ingress's certificates, which hold private keys. Each also serves the Ingress's other names that it is valid for.
 * The gateway checks clients per certificate, so one whose names demand different checks is written once for each.
 */
export function nginxCertificates(member: Main, locations: readonly Sited[], { secrets }: Cluster): Certificate[] {
  const { ingress } = member;
  const listed = certificatesOf(ingress, secrets);
  if (listed.length === 0) return listed;
  const checks = new Map(locations.flatMap(({ place, rules }) => place.hosts.map((host) => [host, rules.clientCheck])));
  const named = distinct(listed.flatMap(({ snis }) => snis));
  const isWanted = ([host, check]: [string, ClientCheck | undefined]) =>
    check ? !named.includes(host) : !covers(named, host);
  const certificateFor = (host: string) =>
    listed.find(({ snis, pair }) => pair && covers([...snis, ...serverNames(pair.dnsNames)], host));
  const added = [...checks].filter(isWanted).map(([host]) => ({ host, certificate: certificateFor(host) }));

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

/** ingress-nginx answers such a host with a default certificate, and the gateway has none. */
export function reportUncertified({ ingress, hosts, values }: Main, others: readonly Main[]): void {
  if (!ingress.spec?.tls?.length) return;
  const entries = others.flatMap((each) => each.ingress.spec?.tls ?? []).filter(({ secretName }) => secretName);
  const isCertified = (host: string) =>
    entries.some((tls) => !tls.hosts?.length || covers(serverNames(tls.hosts), host));
  const host = hosts.find((each) => each !== '' && !isCertified(each));
  if (host === undefined) return;
  values.report(
    differs({
      reason: 'NoDefaultCertificate',
      message: `spec.tls names no Secret for host ${quote(host)}, and the gateway has no default certificate`,
      fix: 'List the host with a secretName, unless another certificate on the gateway covers it.',
      example: `GET https://${host.replace('*', 'any')}/ may get a TLS error`,
    }),
  );
}
