import { type Problem, SECRETS } from 'evenkeel';
import {
  ENDPOINT_SLICES,
  isLabelValue,
  type KubeReader,
  listAll,
  parseKey,
  SERVICE_NAME_LABEL,
  SERVICES,
} from 'evenkeel/engine';

import { type AdminAccess, adminAccessOf, adminSecretsOf, adminServicesOf } from '../rules/admin-access.js';
import type { GatewayProxy } from '../rules/resources.js';
import type { IngressSettings } from '../rules/settings.js';
import { AdminApi } from './admin-api.js';
import { AdminConnection } from './connection.js';
import type { GatewayEndpoint } from './endpoint.js';
import { Standalone } from './standalone.js';

/** Reads what a GatewayProxy refers to. The result holds the admin key. */
export async function readAdminAccess(
  reader: KubeReader,
  proxy: GatewayProxy,
  settings: IngressSettings,
): Promise<AdminAccess | Problem> {
  const [secretRef, serviceRef] = [adminSecretsOf(proxy), adminServicesOf(proxy)].map((keys) => keys.map(parseKey)[0]);
  const selection = serviceRef && {
    namespace: serviceRef.namespace,
    labelSelector: `${SERVICE_NAME_LABEL}=${serviceRef.name}`,
  };
  const [secret, service, slices] = await Promise.all([
    secretRef && reader.get(SECRETS, secretRef),
    serviceRef && reader.get(SERVICES, serviceRef),
    serviceRef && isLabelValue(serviceRef.name) ? listAll(reader, ENDPOINT_SLICES, selection) : [],
  ]);
  return adminAccessOf(proxy, { secret, service, slices }, settings);
}

/** @param signal Each endpoint calls it before a request, and sends nothing once the signal has fired. */
export function endpointsOf(
  { mode, addresses, adminKey, tlsVerify }: AdminAccess,
  { gatewayTimeoutMs: timeoutMs, standaloneStoreMiB }: IngressSettings,
  signal: () => AbortSignal | undefined,
): GatewayEndpoint[] {
  return addresses.map((address) => {
    const connection = new AdminConnection({ address, adminKey, tlsVerify, timeoutMs, signal });
    return mode === 'apisix' ? new AdminApi(connection) : new Standalone(connection, standaloneStoreMiB);
  });
}
