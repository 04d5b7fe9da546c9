import { diffFields, type Effect } from 'evenkeel/engine';

import { distinct } from '../../../../util/collections.js';
import { isObject, type JsonObject, sameJson } from '../../../../util/json.js';
import { compareText, someOf } from '../../../../util/text.js';
import { labelledBackend } from './backend.js';
import { wildcardOf } from './claims.js';
import type { Comparer } from './compare.js';
import { afterEdits, type Edit } from './edit.js';
import { type Holdings, textOf, textsOf } from './objects.js';
import { holdingsByOwner, type Ownership } from './ownership.js';
import { protectionsIn } from './protections.js';
import { isSamePath, type ServedPath, servedPaths, takersOf } from './served-paths.js';

/** Fields that say where an object is kept, or that have a sentence of their own. */
const NO_SETTING = /^(?:id|name|desc|labels|service_id|nodes)\b/;

const CLIENT_CHECK = 'check of client certificates';

/** An effect, with the key of the owner whose edit causes it. One without is the GatewayProxy's. */
export interface Caused {
  owner?: string;
  effect: Effect;
}

/**
 * What some edits mean for requests. Paths are followed by their host and text, and across owners: IDs go by position,
 * and a path that its owner drops may still be served by a shorter one, or by another owner.
 */
export function effectsOf(held: Holdings, edits: readonly Edit[], ownership: Ownership, comparer: Comparer): Caused[] {
  if (edits.length === 0) return [];
  const next = afterEdits(held, edits);
  const [before, after] = [servedPaths(held, ownership), servedPaths(next, ownership)];
  const edited = new Set(edits.map(({ subject }) => subject));
  const touched = [...before.values(), ...after.values()].flat().filter(({ owner }) => edited.has(owner));
  const onPaths = touched.flatMap((path) => {
    const effects = pathEffects(path, takersOf(path, before), takersOf(path, after), comparer);
    return effects.map((effect) => ({ owner: path.owner, effect: { ...effect, subject: subjectOf(path) } }));
  });
  const others = [certificateEffects(held, next, ownership, after), globalEffects(held, next), edits.map(plainEffects)];
  return [...onPaths, ...others.flat(2)];
}

function subjectOf({ host, path }: ServedPath): string {
  return `${host || '*'}${path}`;
}

type Predicate = Omit<Effect, 'subject'>;

const loses = (protection: string): Predicate => ({ type: 'unprotected', text: `loses its ${protection}` });
const gains = (protection: string): Predicate => ({
  type: 'protected',
  text: 'is newly protected by',
  detail: protection,
});
const without = (all: string[], some: string[]): string[] => all.filter((each) => !some.includes(each));

function pathEffects(path: ServedPath, before: ServedPath[], after: ServedPath[], comparer: Comparer): Predicate[] {
  const own = (takers: ServedPath[]): ServedPath | undefined => {
    const alike = takers.filter((each) => isSamePath(each, path));
    return alike.find(({ owner }) => owner === path.owner) ?? alike.at(-1);
  };
  const [was, is] = [own(before), own(after)];
  const lost = distinct(
    (is ? [is] : after).flatMap(({ protections }) => without((was ?? before.at(-1))?.protections ?? [], protections)),
  ).map(loses);

  if (was && is) {
    const gained = without(is.protections, was.protections).map(gains);
    const settings = lost.length + gained.length > 0 ? [] : settingEffects(was, is, comparer);
    return [...lost, ...gained, ...backendEffects(was.upstream, is.upstream), ...splitEffects(was, is), ...settings];
  }
  if (is) return [...lost, { type: 'added', text: 'is newly served', protections: is.protections }];
  if (!was) return [];
  const [heir] = after;
  if (heir)
    return [...lost, { type: 'rerouted', text: 'falls to', detail: subjectOf(heir), protections: was.protections }];
  return [{ type: 'unserved', text: 'is no longer served', protections: was.protections }];
}

function backendEffects(was: JsonObject, is: JsonObject): Predicate[] {
  const [from, to] = [labelledBackend(was), labelledBackend(is)];
  const nodes = ({ nodes: all }: JsonObject, field: string): string[] =>
    distinct((Array.isArray(all) ? all : []).map((node) => (isObject(node) ? textOf(node[field]) : ''))).sort(
      compareText,
    );
  const differs = (field: string): boolean => !sameJson(nodes(was, field), nodes(is, field));

  const effects: Predicate[] = [];
  if (from && to && from.service !== to.service)
    effects.push({ type: 'rerouted', text: 'goes to Service', detail: to.service });
  if (differs('host') && nodes(is, 'host').length === 0)
    return [...effects, { type: 'unserved', text: 'has no endpoint left' }];
  if (effects.length > 0) return effects;
  if (differs('host')) return [{ type: 'rerouted', text: 'goes to other endpoints' }];
  return differs('port') ? [{ type: 'rerouted', text: 'goes to port', detail: nodes(is, 'port').join(', ') }] : [];
}

function splitEffects({ shares: was = [] }: ServedPath, { shares: is = [] }: ServedPath): Predicate[] {
  const isAlike = (share: (typeof is)[number], index: number): boolean => {
    const [from, to] = [was[index]?.upstream ?? {}, share.upstream];
    // An upstream from before the label does not say which Service it had.
    const [before, after] = [labelledBackend(from)?.service, labelledBackend(to)?.service];
    return share.percent === was[index]?.percent && (before && after ? before === after : from.name === to.name);
  };
  if (was.length === is.length && is.every(isAlike)) return [];
  if (is.length === 0) return [{ type: 'rerouted', text: 'no longer splits its requests' }];
  const shares = is.map(
    ({ percent, upstream }) => `${percent}% to ${labelledBackend(upstream)?.service ?? textOf(upstream.name)}`,
  );
  return [{ type: 'rerouted', text: 'splits its requests', detail: shares.join(', ') }];
}

function settingEffects(was: ServedPath, is: ServedPath, comparer: Comparer): Predicate[] {
  const fields = [
    ...diffFields(comparer.asSent('routes', was.route, is.route), is.route, (path) => path.startsWith('plugins.')),
    ...diffFields(comparer.asSent('upstreams', was.upstream, is.upstream), is.upstream, (path) => path !== ''),
  ].flatMap(({ path }) => (NO_SETTING.test(path) ? [] : path));
  return fields.length > 0 ? [{ type: 'changed', text: 'changes its', detail: someOf(fields) }] : [];
}

function certificateEffects(
  held: Holdings,
  next: Holdings,
  ownership: Ownership,
  served: ReadonlyMap<string, ServedPath[]>,
): Caused[] {
  const byName = (holdings: Holdings) =>
    new Map(
      [...holdingsByOwner(holdings, ownership)].flatMap(([owner, { ssls }]) =>
        [...ssls.values()].flatMap(({ snis, cert, client }) =>
          textsOf(snis).map((sni) => [sni, { owner, cert, client }] as const),
        ),
      ),
    );
  const [before, after] = [byName(held), byName(next)];
  const isLeftBare = (name: string): boolean =>
    !after.has(wildcardOf(name)) &&
    [...served.keys()].some(
      (host) => ['', name, wildcardOf(name)].includes(host) || (wildcardOf(host) === name && !after.has(host)),
    );

  const gone = [...before].flatMap(([subject, { owner }]): Caused[] => {
    if (after.has(subject)) return [];
    const effect: Predicate = isLeftBare(subject)
      ? loses('certificate')
      : { type: 'deleted', text: 'has its certificate removed' };
    return [{ owner, effect: { ...effect, subject } }];
  });
  const renewed = [...after].flatMap(([subject, { owner, cert, client }]): Caused[] => {
    const was = before.get(subject);
    if (!was) return [{ owner, effect: { type: 'added', subject, text: 'gets a certificate' } }];
    if (!was.client !== !client) return [{ owner, effect: { ...(client ? gains : loses)(CLIENT_CHECK), subject } }];
    return was.cert === cert ? [] : [{ owner, effect: { type: 'changed', subject, text: 'gets another certificate' } }];
  });
  return [...gone, ...renewed];
}

/** A stream route is known by its port, and a consumer by its name. */
function plainEffects({ subject: owner, differences }: Edit): Caused[] {
  return differences.flatMap(({ kind, id, body, held }): Caused[] => {
    if (kind !== 'stream_routes' && kind !== 'consumers') return [];
    const subjectOfObject = (object: JsonObject) =>
      kind === 'consumers' ? `consumer ${id}` : `port ${textOf(object.server_port)}`;
    const [was, is] = [held && subjectOfObject(held), body && subjectOfObject(body)];
    if (was && was === is) {
      const lost = kind === 'consumers' ? [] : without(protectionsIn(held?.plugins), protectionsIn(body?.plugins));
      const predicates: Predicate[] =
        lost.length > 0 ? lost.map(loses) : [{ type: 'changed', text: 'changes its settings' }];
      return predicates.map((predicate) => ({ owner, effect: { ...predicate, subject: was } }));
    }
    const [gone, added] =
      kind === 'consumers' ? ['can no longer log in', 'can log in'] : ['is no longer served', 'is newly served'];
    return [
      ...(was ? [{ owner, effect: { type: 'unserved' as const, subject: was, text: gone } }] : []),
      ...(is ? [{ owner, effect: { type: 'added' as const, subject: is, text: added } }] : []),
    ];
  });
}

function globalEffects(held: Holdings, next: Holdings): Caused[] {
  const protections = ({ global_rules: rules }: Holdings): string[] =>
    distinct([...rules.values()].flatMap(({ plugins }) => protectionsIn(plugins)));
  const [before, after] = [protections(held), protections(next)];
  const predicates = [...without(before, after).map(loses), ...without(after, before).map(gains)];
  return predicates.map((predicate) => ({ effect: { ...predicate, subject: 'the whole gateway' } }));
}

/** The effects of an owner on two gateways as one list: a path that leaves one and arrives on the other has moved. */
export function withMoves(effects: readonly Effect[]): Effect[] {
  const isArrival = ({ type, protections }: Effect): boolean => protections !== undefined && type === 'added';
  const isDeparture = ({ type, protections }: Effect): boolean => protections !== undefined && type !== 'added';
  const arrivals = new Map(effects.filter(isArrival).map((effect) => [effect.subject, effect]));
  const departed = new Set(effects.filter(isDeparture).map(({ subject }) => subject));
  return effects.flatMap((effect): Effect[] => {
    const { subject, protections = [] } = effect;
    const arrival = arrivals.get(subject);
    if (!arrival || !departed.has(subject) || !effect.protections) return [effect];
    if (effect === arrival) return [{ type: 'rerouted', subject, text: 'moves to another gateway' }];
    return without(protections, arrival.protections ?? []).map((protection) => ({ ...loses(protection), subject }));
  });
}
