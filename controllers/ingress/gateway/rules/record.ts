import { keyOf } from 'evenkeel/engine';

import { digestOf } from '../../../../util/digest.js';
import { isObject, type JsonObject, unlessEmpty } from '../../../../util/json.js';
import { truncate } from '../../../../util/text.js';
import { shortId } from './ids.js';
import { type Holdings, textOf } from './objects.js';
import type { GatewayProxy } from './resources.js';

// Some facts have to outlive a GatewayProxy, or hold however its address is spelt. Those are kept on the gateway itself,
// in the labels of a plugin config that has no plugins and that no route uses.

export const RECORD_KIND = 'plugin_configs';

export const GLOBAL_KINDS = ['global_rules', 'plugin_metadata'] as const;

export type GlobalKind = (typeof GLOBAL_KINDS)[number];

/** What the gateway remembers for the deletion guard, since `kubectl replace` wipes the proxy's annotations. */
export interface GuardMark {
  isShut: boolean;
  /** It may hold objects from before this proxy, whose owners nobody has seen being deleted. */
  mayHoldOrphans: boolean;
  /** The kinds besides Ingress that have been synced. Objects of any other were written by another controller. */
  kinds: readonly string[];
  /** A digest of the namespaces that were watched, unless all were. Owners in others may have gone unseen. */
  namespaces?: string;
}

export interface GatewayRecord {
  /** {@link writerId} of the proxy that writes to this gateway. */
  writer: string;
  /** That proxy's UID. */
  uid: string;
  guard: GuardMark;
  /** The names of the proxy's global rules and plugin metadata, which take no labels of their own. */
  globals: Record<GlobalKind, string[]>;
  /** The key of the owner of each other global rule of ours, by its plugin. */
  ruleOwners: ReadonlyMap<string, string>;
}

/** Installations with different controller names may share a gateway, and each has its own record. */
export function recordId(controllerName: string): string {
  return `evenkeel-${shortId(controllerName)}`;
}

/** Changes when the proxy is pointed elsewhere, so that the gateway it has left does not count as its own for ever. */
export function writerId({ metadata, spec }: GatewayProxy): string {
  const { endpoints, service } = spec?.provider?.controlPlane ?? {};
  return digestOf(keyOf(metadata), endpoints?.toSorted(), service?.name, service?.port);
}

export function recordIn(held: Holdings, controllerName: string): GatewayRecord | undefined {
  const labels = held[RECORD_KIND].get(recordId(controllerName))?.labels;
  if (!isObject(labels)) return undefined;
  const namesOf = (group: GlobalKind | 'kind' | 'rule'): string[] =>
    Object.keys(labels).flatMap((key) => (key.startsWith(`${group}/`) ? key.slice(group.length + 1) : []));
  return {
    writer: textOf(labels.writer),
    uid: textOf(labels.uid),
    // A value that was damaged by hand may have said that the guard was shut.
    guard: {
      isShut: labels.guard !== 'open',
      mayHoldOrphans: labels.orphans !== 'none',
      kinds: namesOf('kind'),
      namespaces: unlessEmpty(textOf(labels.namespaces)),
    },
    globals: { global_rules: namesOf('global_rules'), plugin_metadata: namesOf('plugin_metadata') },
    ruleOwners: new Map(namesOf('rule').map((plugin) => [plugin, textOf(labels[`rule/${plugin}`])])),
  };
}

/** The record as the gateway stores it. */
export function recordBody(
  proxy: GatewayProxy,
  controllerName: string,
  { guard, globals, ruleOwners }: Omit<GatewayRecord, 'writer' | 'uid'>,
): JsonObject {
  const names: [label: string, value: string][] = [
    ...GLOBAL_KINDS.flatMap((kind) => globals[kind].map((name): [string, string] => [`${kind}/${name}`, 'ours'])),
    ...[...ruleOwners].map(([plugin, owner]): [string, string] => [`rule/${plugin}`, owner]),
    ...guard.kinds.map((kind): [string, string] => [`kind/${kind}`, 'synced']),
  ];
  return {
    id: recordId(controllerName),
    desc: truncate(`Evenkeel's record for GatewayProxy ${keyOf(proxy.metadata)}. It serves no request.`, 200),
    labels: {
      writer: writerId(proxy),
      uid: uidOf(proxy),
      guard: guard.isShut ? 'shut' : 'open',
      orphans: guard.mayHoldOrphans ? 'maybe' : 'none',
      ...(guard.namespaces && { namespaces: guard.namespaces }),
      ...Object.fromEntries(names),
    },
    plugins: {},
  };
}

/**
 * How the guard stands on a gateway. Whatever is on an endpoint that the proxy has yet to sync may be an orphan.
 * @param endpoints How many were read, not counting empty standalone instances.
 * @param watched The namespaces that are watched now, unless all are.
 */
export function guardMarkOf(
  records: readonly GatewayRecord[],
  proxy: GatewayProxy,
  endpoints: number,
  watched?: readonly string[],
): GuardMark {
  const namespaces = watched && digestOf(watched);
  const own = records.filter(
    ({ uid, writer, guard }) => uid === uidOf(proxy) && writer === writerId(proxy) && guard.namespaces === namespaces,
  );
  return {
    namespaces,
    isShut: records.some(({ guard }) => guard.isShut),
    mayHoldOrphans: own.length < Math.max(1, endpoints) || own.some(({ guard }) => guard.mayHoldOrphans),
    kinds: own[0]?.guard.kinds.filter((kind) => own.every(({ guard }) => guard.kinds.includes(kind))) ?? [],
  };
}

/** Every record is from a release that served Ingresses, so none lists that kind. */
export function hasSynced({ kinds }: GuardMark, kind: string): boolean {
  return kind === 'Ingress' || kinds.includes(kind);
}

/** A manifest that is only being planned has no UID yet. */
function uidOf({ metadata }: GatewayProxy): string {
  return metadata.uid ?? 'none';
}
