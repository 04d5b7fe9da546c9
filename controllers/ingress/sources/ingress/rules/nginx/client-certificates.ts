import { secretText } from 'evenkeel/engine';

import { distinct } from '../../../../../../util/collections.js';
import type { Json } from '../../../../../../util/json.js';
import { refused } from '../../../../../../util/parsed.js';
import { authorityOf } from '../../../shared/rules/key-pair.js';
import type { Cluster } from '../cluster.js';
import { readObject } from './objects.js';
import { spellingsOf } from './spellings.js';
import { count, flag, oneOf, pattern, type Values } from './values.js';

/** What a host demands of its clients' certificates. */
export interface ClientCheck {
  ca: string;
  depth: number;
  /** Patterns that the subject must all match. */
  subjects: string[];
  passesCertificate: boolean;
}

export function readClientCheck(values: Values, { secrets }: Cluster): ClientCheck | undefined {
  if (values.text('auth-tls-secret') === undefined) {
    if (values.text('auth-tls-match-cn') ?? values.text('auth-tls-verify-client')?.startsWith('on')) {
      const fix = "Name the Secret that holds the clients' CA.";
      values.refuse('auth-tls-secret', 'is missing, and a check of client certificates needs it', fix);
    }
    return undefined;
  }
  const subject = values.read('auth-tls-match-cn', pattern);
  // With no certificate asked for, no subject matches, and ingress-nginx refuses every request.
  const choices = subject === undefined ? ['on', 'off'] : ['on'];
  if (values.read('auth-tls-verify-client', oneOf(...choices)) === 'off') return undefined;

  const ca = readObject(values, 'auth-tls-secret', {
    kind: 'Secret',
    objects: secrets,
    parse: (secret) =>
      secretText(secret, 'ca.crl')
        ? refused('holds a revocation list, and APISIX checks none')
        : authorityOf(secret, ['ca.crt']),
    unread: 'unread',
  });
  const depth = Math.max(values.read('auth-tls-verify-depth', count) ?? 1, 1);
  const passesCertificate = values.read('auth-tls-pass-certificate-to-upstream', flag) === true;
  if (ca === undefined) return undefined;
  values.approximate('auth-tls-secret', `GET ${values.url} without a certificate gets a TLS error, not 400`);
  return { ca, depth, subjects: subject === undefined ? [] : [subject], passesCertificate };
}

/** A host's check, with the subjects that one of its Ingresses demands besides. */
export function withOwnSubjects(ofHost: ClientCheck, own: ClientCheck | undefined): ClientCheck {
  return { ...ofHost, subjects: distinct([...ofHost.subjects, ...(own?.subjects ?? [])]) };
}

/**
 * The conditions under each of which a request is refused. The first holds on plain HTTP, and also where the gateway
 * serves the host with a certificate that asks clients for none.
 */
export function refusedClients({ subjects }: ClientCheck): Json[] {
  return [[['ssl_client_verify', '~=', 'SUCCESS']], ...subjects.map((each) => [['ssl_client_s_dn', '!', '~~', each]])];
}

export function clientHeaders({ passesCertificate }: ClientCheck): Record<string, string> {
  return {
    'ssl-client-verify': '${ssl_client_verify}',
    'ssl-client-subject-dn': '${ssl_client_s_dn}',
    'ssl-client-issuer-dn': '${ssl_client_i_dn}',
    ...(passesCertificate && { 'ssl-client-cert': '${ssl_client_escaped_cert}' }),
  };
}

/** The headers to take from a request, which are all that a backend might mistake for those of {@link clientHeaders}. */
export function forgeableClientHeaders(check: ClientCheck): string[] {
  const set = clientHeaders(check);
  const all = Object.keys(clientHeaders({ ...check, passesCertificate: true }));
  return all.flatMap(spellingsOf).filter((name) => !(name in set));
}
