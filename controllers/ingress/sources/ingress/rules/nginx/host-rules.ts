import { quote } from '../../../../../../engine/rules/text.js';
import { HOST_BLOCKED } from '../../../../gateway/rules/verdict.js';
import type { DialectFinding } from '../dialect.js';
import type { ClientCheck } from './client-certificates.js';
import { blocks, differs } from './findings.js';
import type { Member } from './member.js';
import { NGINX_PREFIX } from './table.js';

/** What the Ingresses of a host decide for each other. */
export interface HostRules {
  hasTls: boolean;
  clientCheck?: ClientCheck;
  /** A protection of the whole host that cannot be honoured. */
  block?: { by: Member; annotation: string };
}

/**
 * The rules that hold for each namespace's paths on a host. In ingress-nginx they hold for all. Here an Ingress sets
 * them for its own namespace and for those that came later, so that no newcomer can take an incumbent down.
 *
 * @param members The host's Ingresses of the dialect, the oldest first.
 * @param namespaces Those of all its Ingresses, in the order in which they came.
 */
export function hostRulesOf(
  host: string,
  members: readonly Member[],
  namespaces: readonly string[],
): Map<string, HostRules> {
  const byNamespace = new Map<string, HostRules>();
  const earlier: Member[] = [];
  let rules: HostRules = { hasTls: false };
  for (const [rank, namespace] of namespaces.entries()) {
    const own = members.filter((member) => member.namespace === namespace);
    const secured = own.find(({ role, ingress }) => role === 'main' && host !== '' && ingress.spec?.tls?.length);
    if (secured && !rules.hasTls) tellEarlier(earlier, secured, host, 'its redirect to HTTPS');
    rules = { ...rules, hasTls: rules.hasTls || secured !== undefined };

    for (const member of own) {
      const { clientCheck, values } = member;
      const obstacle = clientCheck && obstacleTo(clientCheck, rules, rank === 0);
      if (obstacle) values.report(clientCheckRefused(host, obstacle));
      else if (clientCheck) rules.clientCheck ??= clientCheck;
      // Where the host has another CA, its other paths are as safe as they asked to be.
      const annotation = values.hostBlock ?? (obstacle && !rules.clientCheck ? 'auth-tls-secret' : undefined);
      if (!annotation) continue;
      rules.block ??= { by: member, annotation };
      tellEarlier(earlier, member, host, `its annotation ${NGINX_PREFIX}${annotation}`);
    }
    byNamespace.set(namespace, rules);
    earlier.push(...own);
  }
  return byNamespace;
}

function obstacleTo({ ca }: ClientCheck, { clientCheck, hasTls }: HostRules, isFirst: boolean): string | undefined {
  if (clientCheck) return clientCheck.ca === ca ? undefined : 'an older Ingress names another CA for it';
  if (!isFirst) return 'another namespace had it first, and asks for no client certificate';
  return hasTls ? undefined : 'no Ingress gives it a certificate in spec.tls';
}

function clientCheckRefused(host: string, obstacle: string): DialectFinding {
  return blocks({
    reason: HOST_BLOCKED,
    annotation: 'auth-tls-secret',
    message: `annotation ${NGINX_PREFIX}auth-tls-secret cannot be honoured on host ${quote(host)}: ${obstacle}`,
    fix: 'Give all Ingresses of the host one CA and a certificate, or move this one to a host of its own.',
  });
}

export function hostBlocked(host: string, { by, annotation }: NonNullable<HostRules['block']>): DialectFinding {
  return blocks({
    reason: HOST_BLOCKED,
    annotation,
    message: `Ingress ${by.key} protects all of host ${quote(host)} with ${NGINX_PREFIX}${annotation}, which cannot be honoured`,
    fix: `Put that right on Ingress ${by.key}, whose own findings say how.`,
  });
}

/** Tells Ingresses that ingress-nginx would apply something of another namespace's to them, and Evenkeel does not. */
export function tellEarlier(members: readonly Member[], other: Member, host: string, what: string): void {
  const message = `Ingress ${other.key} shares host ${quote(host)} from another namespace, so ${what} does not apply to this one as in ingress-nginx`;
  const fix = 'If this Ingress relies on that, set the same on it.';
  for (const { role, values } of members) {
    const example = `GET ${values.url} is served as if the other Ingress did not exist`;
    if (role === 'main') values.report(differs({ reason: 'HostShared', message, fix, example }));
  }
}
