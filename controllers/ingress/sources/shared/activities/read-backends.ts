import type { KubeObject, Resource } from 'evenkeel';
import {
  bracketed,
  byKey,
  ENDPOINT_SLICES,
  type EndpointSlice,
  getEach,
  isLabelValue,
  keyOf,
  type KubeReader,
  listAll,
  listNear,
  MOST_SINGLE_READS,
  namespacesOf,
  parseKey,
  readByKey,
  SERVICE_NAME_LABEL,
  SERVICES,
} from 'evenkeel/engine';

import { indexBy } from '../../../../../util/collections.js';
import { labelledBackend } from '../../../gateway/rules/backend.js';
import type { Holdings } from '../../../gateway/rules/objects.js';
import type { Owner } from '../../../gateway/rules/owner.js';
import { hostsIn } from '../rules/backends.js';
import type { BackendInputs } from '../rules/nodes.js';
import { serviceOfSlice } from '../rules/references.js';

/**
 * Adds the Services that unlabelled upstreams came from, so that their routes can be kept. That takes a list of a
 * namespace's EndpointSlices, which is made only for nodes that no Service read so far accounts for.
 */
export async function withBackendsOf<C extends BackendInputs>(
  reader: KubeReader,
  cluster: C,
  held: readonly { owner: Owner; holdings: Holdings }[],
): Promise<C> {
  const unlabelled = held.flatMap(({ owner, holdings }) =>
    [...holdings.upstreams.values()].flatMap((upstream) => (labelledBackend(upstream) ? [] : { owner, upstream })),
  );
  if (unlabelled.length === 0) return cluster;
  const endpoints = [...cluster.slices.values()].flat().flatMap((slice) => slice.endpoints ?? []);
  const known = new Set([
    ...endpoints.flatMap(({ addresses }) => addresses.map(bracketed)),
    ...[...cluster.services.values()].flatMap(({ spec }) => [spec?.externalName, bracketed(spec?.clusterIP ?? '')]),
  ]);
  const strays = unlabelled.filter(({ upstream }) => {
    const hosts = hostsIn(upstream.nodes);
    return hosts.length > 0 && !hosts.some((host) => known.has(host));
  });

  const wanted = new Set(strays.flatMap(({ upstream }) => hostsIn(upstream.nodes)));
  const beside = await listBeside(
    reader,
    ENDPOINT_SLICES,
    strays.map(({ owner }) => keyOf(owner)),
  );
  const found = [...indexBy(beside, serviceOfSlice)].filter(([, slices]) =>
    slices.some((slice) =>
      slice.endpoints?.some(({ addresses }) => addresses.some((one) => wanted.has(bracketed(one)))),
    ),
  );
  const services = await readByKey(
    reader,
    SERVICES,
    found.map(([service]) => service),
  );
  return {
    ...cluster,
    services: new Map([...cluster.services, ...byKey(services)]),
    slices: new Map([...cluster.slices, ...found]),
  };
}

export async function readSlices(
  reader: KubeReader,
  services: string[],
  slicesOf: ((service: string) => string[]) | undefined,
): Promise<EndpointSlice[]> {
  if (services.length > MOST_SINGLE_READS) {
    const wanted = new Set(services);
    return listNear(reader, ENDPOINT_SLICES, services, (slice) => serviceOfSlice(slice).some((key) => wanted.has(key)));
  }
  return (
    await Promise.all(services.map((service) => readSlicesOf(reader, service, slicesOf?.(service) ?? [])))
  ).flat();
}

/** A slice that is too new to be named has an event of its own. But one that has gone may have been replaced by it. */
async function readSlicesOf(reader: KubeReader, service: string, names: string[]): Promise<EndpointSlice[]> {
  const { namespace, name } = parseKey(service);
  const found = await getEach(
    reader,
    ENDPOINT_SLICES,
    names.map((slice) => keyOf({ namespace, name: slice })),
  );
  const own = found.filter((slice) => serviceOfSlice(slice).includes(service) && slice.endpoints?.length);
  if (names.length > 0 && own.length === names.length) return own;
  const labelSelector = `${SERVICE_NAME_LABEL}=${name}`;
  return isLabelValue(name) ? listAll(reader, ENDPOINT_SLICES, { namespace, labelSelector }) : [];
}

/** Everything of a kind in the namespaces of these keys. */
export async function listBeside<T extends KubeObject>(
  reader: KubeReader,
  resource: Resource<T>,
  keys: string[],
): Promise<T[]> {
  const namespaces = namespacesOf(keys);
  if (namespaces.length > 5) return listAll(reader, resource);
  return (await Promise.all(namespaces.map((namespace) => listAll(reader, resource, { namespace })))).flat();
}
