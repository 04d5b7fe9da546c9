import { isIP } from 'node:net';

import { bracketed, type EndpointSlice, parseKey } from 'evenkeel/engine';

import { isObject, type Json, type JsonObject } from '../../../../../util/json.js';
import { compareText } from '../../../../../util/text.js';
import type { BackendRef, Backends } from '../../../gateway/rules/backend.js';
import { textOf } from '../../../gateway/rules/objects.js';
import { backendAt, type BackendInputs, refusedBehind } from './nodes.js';

/**
 * What the kept routes of an owner in this namespace may follow. When the owner and its Service are both absent, as
 * during a restore into another cluster, the pods may well still run, so their nodes stay.
 */
export function backendsOf(namespace: string, exists: boolean, cluster: BackendInputs): Backends {
  return {
    nodesOf: (backend) =>
      exists || cluster.services.has(backend.service) ? nodesOf(namespace, backend, cluster) : undefined,

    isRefused: ({ service }) => refusedBehind(namespace, service, cluster) !== undefined,

    identify(nodes, likely) {
      const services = [...cluster.slices.keys()].filter((key) => parseKey(key).namespace === namespace);
      const candidates = [...new Set([likely?.service ?? [], services.sort(compareText)].flat())].flatMap((service) =>
        portsServing(nodes, cluster.slices.get(service) ?? []).map((match) => ({ service, ...match })),
      );
      const isLikely = ({ service }: { service: string }) => Number(service === likely?.service);
      const [best] = candidates.sort((left, right) => isLikely(right) - isLikely(left) || right.share - left.share);
      if (!best) return undefined;
      const number = cluster.services.get(best.service)?.spec?.ports?.find(({ name = '' }) => name === best.name)?.port;
      return number === undefined ? undefined : { service: best.service, port: { number } };
    },
  };
}

/** A Service without a cluster IP is reached through its pods. */
export function nodesOf(namespace: string, backend: BackendRef, cluster: BackendInputs): JsonObject[] {
  const { nodes, port, problem } = backendAt(namespace, backend.service, backend.port, cluster);
  const address = cluster.services.get(backend.service)?.spec?.clusterIP ?? '';
  if (backend.viaClusterIP && port && !problem && isIP(address)) {
    return [{ host: bracketed(address), port: port.port, weight: 1 }];
  }
  return nodes.length === 0 && backend.fallback ? nodesOf(namespace, backend.fallback, cluster) : nodes;
}

/** The ports of a Service on which some of these nodes listen, with the share of its pods that they make up. */
function portsServing(nodes: Json | undefined, slices: readonly EndpointSlice[]): { name: string; share: number }[] {
  const held = new Set(addressesIn(nodes));
  const byPort = new Map<string, string[]>();
  for (const { ports, endpoints } of slices) {
    const pods = (endpoints ?? []).flatMap(({ addresses }) => addresses.map(bracketed));
    for (const { name, port } of ports ?? []) {
      byPort.set(name ?? '', [...(byPort.get(name ?? '') ?? []), ...pods.map((pod) => `${pod}:${port ?? ''}`)]);
    }
  }
  return [...byPort].flatMap(([name, addresses]) => {
    const shared = addresses.filter((address) => held.has(address)).length;
    return shared > 0 ? { name, share: shared / new Set([...addresses, ...held]).size } : [];
  });
}

export function hostsIn(nodes: Json | undefined): string[] {
  return addressesIn(nodes).map((address) => address.slice(0, address.lastIndexOf(':')));
}

export function addressesIn(nodes: Json | undefined): string[] {
  const list = Array.isArray(nodes) ? nodes.filter((node) => isObject(node)) : [];
  return list.map(({ host, port }) => `${textOf(host)}:${textOf(port)}`);
}
