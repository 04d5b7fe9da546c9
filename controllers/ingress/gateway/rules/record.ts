import { digestOf } from '../../../../engine/rules/digest.js';
import { isObject, type JsonObject } from '../../../../engine/rules/json.js';
import { keyOf } from '../../../../engine/rules/kubernetes/ref.js';
import { truncate } from '../../../../engine/rules/text.js';
import { shortId } from './ids.js';
import { type Holdings, textOf } from './objects.js';
import type { GatewayProxy } from './resources.js';

// What has to outlive a GatewayProxy, or be told apart from the text of an address, is kept on the gateway itself: in
// the labels of a plugin config that has no plugins and that no route uses.

export const RECORD_KIND = 'plugin_configs';

export const GLOBAL_KINDS = ['global_rules', 'plugin_metadata'] as const;

export type GlobalKind = (typeof GLOBAL_KINDS)[number];

/** What the gateway remembers for the deletion guard, since `kubectl replace` wipes the proxy's annotations. */
export interface GuardMark {
  isShut: boolean;
  /** It may hold objects from before this proxy, whose owners nobody has seen being deleted. */
  mayHoldOrphans: boolean;
}

export interface GatewayRecord {
  /** {@link writerId} of the proxy that writes to this gateway. */
  writer: string;
  /** That proxy's UID. */
  uid: string;
  guard: GuardMark;
  /** The names of our global rules and plugin metadata, which take no labels of their own. */
  globals: Record<GlobalKind, string[]>;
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
  const namesOf = (kind: GlobalKind): string[] =>
    Object.keys(labels).flatMap((key) => (key.startsWith(`${kind}/`) ? key.slice(kind.length + 1) : []));
  return {
    writer: textOf(labels.writer),
    uid: textOf(labels.uid),
    // A value that was damaged by hand may have said that the guard was shut.
    guard: { isShut: labels.guard !== 'open', mayHoldOrphans: labels.orphans !== 'none' },
    globals: { global_rules: namesOf('global_rules'), plugin_metadata: namesOf('plugin_metadata') },
  };
}

/** The record as the gateway stores it. */
export function recordBody(
  proxy: GatewayProxy,
  controllerName: string,
  { guard, globals }: Pick<GatewayRecord, 'guard' | 'globals'>,
): JsonObject {
  const names = GLOBAL_KINDS.flatMap((kind) =>
    globals[kind].map((name): [string, string] => [`${kind}/${name}`, 'ours']),
  );
  return {
    id: recordId(controllerName),
    desc: truncate(`Evenkeel's record for GatewayProxy ${keyOf(proxy.metadata)}. It serves no request.`, 200),
    labels: {
      writer: writerId(proxy),
      uid: uidOf(proxy),
      guard: guard.isShut ? 'shut' : 'open',
      orphans: guard.mayHoldOrphans ? 'maybe' : 'none',
      ...Object.fromEntries(names),
    },
    plugins: {},
  };
}

/**
 * How the guard stands on a gateway. Whatever is on an endpoint that the proxy has yet to sync may be an orphan.
 * @param endpoints How many were read, not counting empty standalone instances.
 */
export function guardMarkOf(records: readonly GatewayRecord[], proxy: GatewayProxy, endpoints: number): GuardMark {
  const own = records.filter(({ uid, writer }) => uid === uidOf(proxy) && writer === writerId(proxy));
  return {
    isShut: records.some(({ guard }) => guard.isShut),
    mayHoldOrphans: own.length < Math.max(1, endpoints) || own.some(({ guard }) => guard.mayHoldOrphans),
  };
}

/** A manifest that is only being planned has no UID yet. */
function uidOf({ metadata }: GatewayProxy): string {
  return metadata.uid ?? 'none';
}
