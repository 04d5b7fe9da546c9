import type { Problem } from '../engine/fault.js';
import { parseKey } from '../kubernetes/ref.js';
import { someOf } from '../text.js';
import type { Correction } from './corrections.js';
import type { Certificate } from '../ingress/translate/certificates.js';
import { CERTIFICATE_CONFLICT } from './verdict.js';
import type { Comparer } from './compare.js';
import { type Difference, differencesOf, type Edit, plainEdit } from './edit.js';
import type { IdAllocator } from './id-allocator.js';
import { bridgeId, isIdFor, shortId } from './ids.js';
import { type Holdings, textOf, textsOf, type Write } from './objects.js';
import { ownerLabels } from './ownership.js';

/** Which certificate each server name has. Ingresses claim in order of age, and may share a certificate. */
export class ServerNames {
  readonly #claims = new Map<string, { owner: string; cert: string }>();

  /** Returns the Ingress that has this name with another certificate, if one does. */
  claim(sni: string, owner: string, cert: string): string | undefined {
    const first = this.#claims.get(sni) ?? { owner, cert };
    this.#claims.set(sni, first);
    return first.cert === cert ? undefined : first.owner;
  }

  /** Claims the names of an object that cannot be changed. Returns whether it won any. */
  claimAll(owner: string, { body }: Write): boolean {
    return textsOf(body?.snis)
      .map((sni) => this.claim(sni, owner, textOf(body?.cert)))
      .includes(undefined);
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
 * The ssl objects that an Ingress should have, once it has claimed their names. A kept object that wins no name goes,
 * unless there is no `publish`, in which case nothing may change.
 */
export function wantedCertificates(
  { publish, kept }: { publish?: readonly Certificate[]; kept: readonly Write[] },
  { owner, controllerName, own, names, ids }: CertificateContext,
): { target: Difference[]; problems: Problem[] } {
  const problems: Problem[] = [];
  const labels = ownerLabels(parseKey(owner), controllerName);
  const target = (publish ?? []).flatMap(({ name, field, snis, pair }): Difference[] => {
    if (!pair) return [];
    const rivals = snis.map((sni) => names.claim(sni, owner, pair.cert));
    const won = snis.filter((_, index) => rivals[index] === undefined);
    const lost = snis.filter((sni) => !won.includes(sni));
    const rival = rivals.find(Boolean);
    if (rival) problems.push(lostNames(field, lost, rival));
    if (won.length === 0) return [];

    const id = ids.idFor(name, own);
    const corrections: Correction[] = [];
    if (rival) corrections.push({ name: 'CertificateTie', kind: 'ssls', theirs: { snis } });
    if (id !== shortId(name)) corrections.push({ name: 'IdCollision', kind: 'ssls' });
    return [
      { kind: 'ssls', id, body: { id, labels, snis: won, cert: pair.cert, key: pair.key, status: 1 }, corrections },
    ];
  });

  for (const ssl of kept) if (names.claimAll(owner, ssl) || !publish) target.push(ssl);
  return { target, problems };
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

function lostNames(field: string, snis: string[], rival: string): Problem {
  return {
    reason: CERTIFICATE_CONFLICT,
    message: `${field}: ${someOf(snis)} already has another certificate, from Ingress ${rival}`,
    fix: 'Use one certificate for the host, or list the host under spec.tls only once.',
  };
}
