import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

import { asBody, asList, type Body, type RoutingObjects } from '../routing/bodies.js';
import { findCertificate } from '../routing/router.js';
import type { NormalTraffic, Variable } from '../routing/traffic.js';
import { anyOf, type Evaluation, evaluatePattern } from '../routing/vars.js';

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const CLIENT_AUTHENTICATION = '1.3.6.1.5.5.7.3.2';

export interface ClientHello {
  /** The name that the client gives in a TLS handshake. Unset for plain HTTP. */
  serverName?: string;
  /** The certificate that the client presents when it is asked for one, and then its intermediates. */
  clientCertificates?: readonly X509Certificate[];
}

export interface Handshake {
  /** The gateway's ssl object. */
  ssl?: Body;
  /** Set if the request gets no further. Its status is `null` if the handshake itself fails. */
  refusal?: { status: 400 | null; message: string };
  doubt?: string;
  /** What routes and plugins can read of the client's certificate. */
  variables: Record<string, Variable>;
}

/** Leaves out whatever is not a certificate, such as a private key or a reference to a secret manager. */
export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(PEM_CERTIFICATE) ?? []).flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

export function shakeHands(
  objects: RoutingObjects,
  hello: ClientHello,
  request: NormalTraffic,
  now: number,
): Handshake {
  const { serverName, clientCertificates = [] } = hello;
  if (serverName === undefined) return { variables: clientVariables(undefined, undefined) };
  const ssl = isIP(serverName) ? undefined : findCertificate(objects, serverName);
  const refused = (status: 400 | null, cause: string): Handshake => ({
    ssl,
    refusal: { status, message: status === null ? `the TLS handshake fails: ${cause}` : cause },
    variables: {},
  });
  if (!ssl) return refused(null, `the gateway has no certificate for ${serverName}`);

  const isMisdirected = request.host !== serverName && findCertificate(objects, request.host)?.client !== undefined;
  const misdirected = refused(400, `${request.host} asks for client certificates, and the TLS server name is another`);
  if (!ssl.client) return isMisdirected ? misdirected : { ssl, variables: clientVariables(undefined, 'NONE') };

  const { ca, skip_mtls_uri_regex: exemptions } = asBody(ssl.client);
  const [leaf] = clientCertificates;
  const isTrusted = trustIn(clientCertificates, certificatesIn(String(ca)), now);
  const isExempt = anyOf(asList(exemptions).map((pattern) => evaluatePattern(String(pattern), request.uri)));
  const { holds, doubt } = anyOf([isTrusted, isExempt]);
  if (!holds && !doubt) {
    const cause = leaf
      ? "the client's certificate is not one that the gateway trusts"
      : `${serverName} asks for a client certificate (give --client-cert)`;
    // To let some paths through without a certificate, the gateway has to finish every handshake.
    return refused(exemptions ? 400 : null, cause);
  }
  if (isMisdirected) return misdirected;
  const variables = clientVariables(leaf, leaf ? (isTrusted.holds ? 'SUCCESS' : 'FAILED') : 'NONE');
  return { ssl, variables, doubt: doubt && `whether the client is admitted depends on ${doubt}` };
}

export function validityProblem({ validFrom, validTo }: X509Certificate, now: number): string | undefined {
  if (Date.parse(validTo) < now) return 'it has expired';
  return Date.parse(validFrom) > now ? 'it is not valid yet' : undefined;
}

/** Only a certificate that a root has signed itself is judged. Longer chains have many more rules. */
function trustIn([leaf, ...rest]: readonly X509Certificate[], trusted: X509Certificate[], now: number): Evaluation {
  // Node leaves the list unset for a certificate that may be used for anything.
  const isForClients = [leaf?.keyUsage ?? CLIENT_AUTHENTICATION].flat().includes(CLIENT_AUTHENTICATION);
  if (!leaf || !isForClients || validityProblem(leaf, now)) return { holds: false };
  const issuer = trusted.find((each) => leaf.checkIssued(each) && leaf.verify(each.publicKey));
  if (issuer?.checkIssued(issuer)) return { holds: !validityProblem(issuer, now) };
  const isAlone = !issuer && rest.length === 0 && trusted.length > 0;
  return { holds: false, doubt: isAlone ? undefined : 'a chain of certificates that only the gateway can verify' };
}

function clientVariables(leaf: X509Certificate | undefined, verdict: string | undefined): Record<string, Variable> {
  // nginx writes a name's parts in the opposite order to Node, and escapes some characters otherwise.
  const nameOf = (name: string | undefined): Variable => ({
    value: name?.split('\n').reverse().join(','),
    doubt: name && /[^ -~\n]|\+/.test(name) ? "how the gateway spells the name in the client's certificate" : undefined,
  });
  return {
    ssl_client_verify: { value: verdict },
    ssl_client_s_dn: nameOf(leaf?.subject),
    ssl_client_i_dn: nameOf(leaf?.issuer),
  };
}
