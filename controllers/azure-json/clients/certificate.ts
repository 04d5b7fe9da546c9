import { createPrivateKey, X509Certificate } from 'node:crypto';

import forge from 'node-forge';

import { accepted, type Parsed, refused } from '../../../engine/rules/parsed.js';

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/**
 * Turns a certificate and its key, in PEM or in PKCS#12 without a password, into the PEM that the SDK signs with.
 * The SDK names the first certificate that it finds, so of a chain only the key's own is kept.
 */
export function toSigningPem(contents: Buffer): Parsed<string> {
  try {
    const pem = contents.includes('-----BEGIN') ? contents.toString() : pkcs12ToPem(contents);
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType !== 'rsa') return refused('its key is not an RSA key');
    const certificate = pem.match(PEM_CERTIFICATE)?.find((each) => new X509Certificate(each).checkPrivateKey(key));
    if (!certificate) return refused('it holds no certificate for its private key');
    return accepted(
      `${key.export({ type: 'pkcs8', format: 'pem' }).toString()}${new X509Certificate(certificate).toString()}`,
    );
  } catch {
    // A parser's own message can quote the key.
    return refused('it is not a certificate with its private key, in PEM or PKCS#12, without a password');
  }
}

function pkcs12ToPem(contents: Buffer): string {
  const archive = forge.pkcs12.pkcs12FromAsn1(forge.asn1.fromDer(contents.toString('binary')), '');
  // Forge leaves `key` and `cert` null where they are not RSA, whatever its types say.
  return archive.safeContents
    .flatMap(({ safeBags }) => safeBags)
    .map(
      ({ key, cert }) => (key ? forge.pki.privateKeyToPem(key) : '') + (cert ? forge.pki.certificateToPem(cert) : ''),
    )
    .join('');
}
