import { X509Certificate } from 'node:crypto';

import type { Problem } from '../../../../engine/rules/fault.js';
import { someOf } from '../../../../engine/rules/text.js';
import type { Comparer } from './compare.js';
import type { Correction } from './corrections.js';
import { type Difference, differencesOf, type Edit, plainEdit } from './edit.js';
import type { IdAllocator } from './id-allocator.js';
import { bridgeId, isIdFor, shortId } from './ids.js';
import { type Holdings, textOf, textsOf, type Write } from './objects.js';
import { describeOwner, parseOwner } from './owner.js';
import { ownerLabels } from './ownership.js';
import type { Certificate } from './translation.js';
import { CERTIFICATE_CONFLICT } from './verdict.js';

/** One owner's certificates: those made from its manifests, and those that stay as they last were good. */
interface Offer {
  publish?: readonly Certificate[];
  kept: readonly Write[];
}

interface Claim {
  owner: string;
  cert: string;
}

/** Which certificate each server name has: the oldest owner's that can work for it, or else the oldest owner's. */
export class ServerNames {
  readonly #winners = new Map<string, Claim & { hasOusted: boolean }>();
  readonly #parsed = new Map<string, X509Certificate | undefined>();

  /** @param offers Oldest owner first. */
  constructor(
    offers: readonly { owner: string; certificates: Offer }[],
    private readonly now: number,
  ) {
    for (const { owner, certificates } of offers) {
      const { publish = [], kept } = certificates;
      for (const { snis, pair } of publish) if (pair) this.#claim(snis, { owner, cert: pair.cert });
      for (const { body } of kept) this.#claim(textsOf(body?.snis), { owner, cert: textOf(body?.cert) });
    }
  }

  /** The owner that has this name with another certificate, if one does. Owners may share a certificate. */
  rivalFor(sni: string, cert: string): string | undefined {
    const winner = this.#winners.get(sni);
    return winner?.cert === cert ? undefined : winner?.owner;
  }

  /** Whether this name went to a younger owner, because an older one's certificate cannot work. */
  isOusted(sni: string): boolean {
    return this.#winners.get(sni)?.hasOusted ?? false;
  }

  /** Why a client would refuse this certificate for this name. */
  flawOf(cert: string, sni: string): string | undefined {
    if (!this.#parsed.has(cert)) this.#parsed.set(cert, parseCertificate(cert));
    const parsed = this.#parsed.get(cert);
    if (!parsed) return 'cannot be read';
    if (!namesHost(parsed, sni)) return 'does not name it';
    if (Date.parse(parsed.validTo) < this.now) return 'has expired';
    return Date.parse(parsed.validFrom) > this.now ? 'is not valid yet' : undefined;
  }

  #claim(snis: readonly string[], claim: Claim): void {
    for (const sni of snis) {
      const first = this.#winners.get(sni);
      const isContest = first !== undefined && first.cert !== claim.cert;
      const hasOusted = isContest && this.flawOf(first.cert, sni) !== undefined && !this.flawOf(claim.cert, sni);
      if (!first || hasOusted) this.#winners.set(sni, { ...claim, hasOusted });
    }
  }
}

/** Clients go by the alternative names alone, in which a wildcard is one whole label. */
export function namesHost({ subjectAltName }: X509Certificate, sni: string): boolean {
  const names = subjectAltName?.toLowerCase().split(', ') ?? [];
  return [sni, sni.replace(/^[^.]+/, '*')].some((name) => names.includes(`dns:${name}`));
}

function parseCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** What the entries whose Secret is missing or broken keep of `held`: the objects that serve their names. */
export function keptCertificates(held: Holdings, certificates: readonly Certificate[]): Write[] {
  const renewed = new Set(certificates.flatMap(({ pair, snis }) => (pair ? snis : [])));
  const broken = certificates.filter(({ pair }) => !pair);
  return [...held.ssls].flatMap(([id, body]): Write[] => {
    const stranded = textsOf(body.snis).filter((sni) => !renewed.has(sni));
    const isNeeded = broken.some(({ name, snis }) =>
      snis.length > 0 ? stranded.some((sni) => snis.includes(sni)) : stranded.length > 0 || isIdFor(name, id),
    );
    return isNeeded ? [{ kind: 'ssls', id, body }] : [];
  });
}

interface CertificateContext {
  owner: string;
  controllerName: string;
  /** What the Ingress holds on this gateway. */
  own: Holdings;
  names: ServerNames;
  ids: IdAllocator;
}

/**
 * The ssl objects that an Ingress should have, given who has which name. A kept object that wins no name goes,
 * unless there is no `publish`, in which case nothing may change.
 */
export function wantedCertificates(
  { publish, kept }: Offer,
  { owner, controllerName, own, names, ids }: CertificateContext,
): { target: Difference[]; problems: Problem[] } {
  const problems: Problem[] = [];
  const labels = ownerLabels(parseOwner(owner), controllerName);
  const target = (publish ?? []).flatMap(({ name, field, snis, pair }): Difference[] => {
    if (!pair) return [];
    const won = snis.filter((sni) => !names.rivalFor(sni, pair.cert));
    const lost = snis.filter((sni) => names.rivalFor(sni, pair.cert));
    if (lost.length > 0) problems.push(lostNames(field, lost, pair.cert, names));
    if (won.length === 0) return [];

    const id = ids.idFor(name, own);
    const corrections: Correction[] = [];
    if (snis.some((sni) => names.isOusted(sni))) {
      corrections.push({ name: 'WorkingCertificate', kind: 'ssls', settles: ['snis'] });
    }
    if (lost.length > 0) corrections.push({ name: 'CertificateTie', kind: 'ssls', theirs: { snis } });
    if (id !== shortId(name)) corrections.push({ name: 'IdCollision', kind: 'ssls' });
    return [
      { kind: 'ssls', id, body: { id, labels, snis: won, cert: pair.cert, key: pair.key, status: 1 }, corrections },
    ];
  });

  const winsAny = ({ body }: Write) => textsOf(body?.snis).some((sni) => !names.rivalFor(sni, textOf(body?.cert)));
  return { target: [...target, ...kept.filter((ssl) => !publish || winsAny(ssl))], problems };
}

/** When entries change places, a copy holds each name from the moment its old object lets go of it. */
export function certificateEdit(owner: string, target: readonly Difference[], own: Holdings, comparer: Comparer): Edit {
  const edit = plainEdit('certificates', owner, differencesOf(target, own, ['ssls'], comparer));
  const overwritten = edit.differences.filter(({ body, held }) => body && held);
  const bridges = edit.differences.flatMap(({ id, body }): Write[] => {
    const snis = textsOf(body?.snis);
    const takesOver = overwritten.some(
      (other) => other.id !== id && textsOf(other.held?.snis).some((sni) => snis.includes(sni)),
    );
    const bridge = bridgeId(id);
    return takesOver ? [{ kind: 'ssls', id: bridge, body: { ...body, id: bridge } }] : [];
  });
  const removals = [...edit.removals, ...bridges.map(({ kind, id }) => ({ kind, id }))];
  return { ...edit, writes: [...bridges, ...edit.writes], removals };
}

function lostNames(field: string, snis: string[], cert: string, names: ServerNames): Problem {
  const [first = ''] = snis;
  const [rival = '', flaw] = [names.rivalFor(first, cert), names.flawOf(cert, first)];
  return {
    reason: CERTIFICATE_CONFLICT,
    message: `${field}: ${someOf(snis)} already has another certificate, from ${describeOwner(rival)}${flaw ? `, and this one ${flaw}` : ''}`,
    fix: 'Use one certificate for the host, or list the host under spec.tls only once.',
  };
}
