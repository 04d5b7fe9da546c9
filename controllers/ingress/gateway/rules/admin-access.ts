import type { Problem } from 'evenkeel';
import {
  bracketed,
  type EndpointSlice,
  keyOf,
  oldestFirst,
  type Secret,
  secretText,
  type Service,
} from 'evenkeel/engine';

import { distinct } from '../../../../util/collections.js';
import { unlessEmpty } from '../../../../util/json.js';
import { quote } from '../../../../util/text.js';
import type { OurClasses } from './classes.js';
import { type GatewayRecord, writerId } from './record.js';
import type { GatewayProxy } from './resources.js';
import { GATEWAY_MODES, type GatewayMode, type IngressSettings } from './settings.js';

const CONTROL_PLANE = 'spec.provider.controlPlane';
const DEFAULT_ADMIN_PORT = 9180;

/** How to reach a gateway's admin endpoints. It holds the admin key. */
export interface AdminAccess {
  mode: GatewayMode;
  addresses: string[];
  adminKey: string;
  tlsVerify: boolean;
}

/** What a GatewayProxy refers to. */
export interface AdminInputs {
  secret?: Secret;
  service?: Service;
  slices: readonly EndpointSlice[];
}

function controlPlaneOf({ spec }: GatewayProxy) {
  return spec?.provider?.controlPlane;
}

export function adminSecretsOf(proxy: GatewayProxy): string[] {
  const name = controlPlaneOf(proxy)?.auth?.adminKey?.valueFrom?.secretKeyRef?.name;
  return name ? [keyOf({ namespace: proxy.metadata.namespace, name })] : [];
}

export function adminServicesOf(proxy: GatewayProxy): string[] {
  const name = controlPlaneOf(proxy)?.service?.name;
  return name ? [keyOf({ namespace: proxy.metadata.namespace, name })] : [];
}

export function modeOf(proxy: GatewayProxy, { defaultMode }: IngressSettings): GatewayMode | undefined {
  const mode = unlessEmpty(controlPlaneOf(proxy)?.mode) ?? defaultMode;
  return GATEWAY_MODES.find((known) => known === mode);
}

export function adminAccessOf(
  proxy: GatewayProxy,
  inputs: AdminInputs,
  settings: IngressSettings,
): AdminAccess | Problem {
  const controlPlane = controlPlaneOf(proxy);
  const mode = modeOf(proxy, settings);
  if (!mode) return invalid(`${CONTROL_PLANE}.mode is neither apisix nor apisix-standalone`);

  const { value, valueFrom } = controlPlane?.auth?.adminKey ?? {};
  const [secret] = adminSecretsOf(proxy);
  const field = valueFrom?.secretKeyRef?.key ?? '';
  // A Secret made from a file often ends in a line break, which no header can hold.
  const adminKey = (secret ? secretText(inputs.secret, field) : value)?.trim();
  if (!adminKey || /[^\x20-\x7e]/.test(adminKey)) {
    const where = secret ? `key ${quote(field)} of Secret ${secret}` : `${CONTROL_PLANE}.auth.adminKey.value`;
    const cause = secret && !inputs.secret ? `Secret ${secret} does not exist` : `${where} is empty or not plain text`;
    return {
      reason: 'AdminKeyMissing',
      message: `no admin key: ${cause}`,
      fix: `Put the gateway's admin key in ${where}.`,
    };
  }

  const listed = settings.gatewayAddresses.get(keyOf(proxy.metadata)) ?? controlPlane?.endpoints;
  const given = listed ?? serviceAddresses(proxy, mode, inputs);
  if ('reason' in given) return given;
  const addresses = given.map(normalAddress);
  const malformed = addresses.indexOf(undefined);
  if (malformed >= 0) return invalid(`${CONTROL_PLANE}.endpoints[${malformed}] is not a plain http or https URL`);
  const tlsVerify = controlPlane?.tlsVerify ?? true;
  return { mode, adminKey, tlsVerify, addresses: distinct(addresses.filter((address) => address !== undefined)) };
}

/** The proxy with this key in place of whatever it gives or refers to. The result holds the key. */
export function withAdminKey(proxy: GatewayProxy, value: string): GatewayProxy {
  const controlPlane = { ...controlPlaneOf(proxy), auth: { adminKey: { value } } };
  return { ...proxy, spec: { ...proxy.spec, provider: { controlPlane } } };
}

/** Drops any trailing slash. A URL with a user, a query or a fragment is refused: addresses are shown to people. */
export function normalAddress(text: string): string | undefined {
  if (!URL.canParse(text)) return undefined;
  const { protocol, origin, pathname, username, password, search, hash } = new URL(text);
  const isPlain = /^https?:$/.test(protocol) && username + password + search + hash === '';
  return isPlain ? origin + pathname.replace(/\/+$/, '') : undefined;
}

function serviceAddresses(
  proxy: GatewayProxy,
  mode: GatewayMode,
  { service, slices }: AdminInputs,
): string[] | Problem {
  const [key] = adminServicesOf(proxy);
  if (!key) return invalid(`${CONTROL_PLANE} has neither endpoints nor service`);
  if (!service) {
    const message = `Service ${key}, which ${CONTROL_PLANE}.service names, does not exist`;
    return { reason: 'AdminServiceMissing', message, fix: `Create Service ${key}, or correct the GatewayProxy.` };
  }
  const { metadata, spec } = service;
  const port = controlPlaneOf(proxy)?.service?.port ?? spec?.ports?.[0]?.port ?? DEFAULT_ADMIN_PORT;
  if (spec?.type === 'ExternalName') return [`http://${spec.externalName ?? ''}:${port}`];
  if (mode === 'apisix') return [`http://${metadata.name}.${metadata.namespace ?? ''}.svc:${port}`];

  const servicePort = spec?.ports?.find((candidate) => candidate.port === port);
  if (!servicePort) return invalid(`Service ${key} has no port ${port}, which ${CONTROL_PLANE}.service names`);
  const portName = servicePort.name ?? '';
  // Unready pods count, because an instance turns ready only after its first configuration.
  return slices
    .flatMap(({ ports, endpoints }) => {
      const target = ports?.find(({ name }) => (name ?? portName) === portName)?.port;
      const pods = endpoints?.flatMap(({ addresses, conditions }) => (conditions?.terminating ? [] : addresses)) ?? [];
      return target ? pods.map((pod) => `http://${bracketed(pod)}:${target}`) : [];
    })
    .sort();
}

interface Rivals {
  proxies: readonly GatewayProxy[];
  classes: OurClasses;
  /** As they were read through the proxy in question. */
  records: readonly GatewayRecord[];
  settings: IngressSettings;
}

/**
 * The proxy that writes to this one's gateway instead of it, if any. The gateway's record names its writer, however the
 * two spell its address. Addresses are compared only while the gateway has no record. A proxy that a class uses takes
 * the gateway from one that none uses, and otherwise the older proxy takes it from the younger.
 */
export function rivalWriter(
  proxy: GatewayProxy,
  { proxies, classes, records, settings }: Rivals,
): GatewayProxy | undefined {
  const isUsed = ({ metadata }: GatewayProxy) => Number(classes.uses(keyOf(metadata)));
  const own = adminNamesOf(proxy, settings);
  const isWriter = (other: GatewayProxy): boolean =>
    records.length > 0
      ? records.some(
          ({ writer, uid }) => writer === writerId(other) || (uid === other.metadata.uid && isUsed(other) > 0),
        )
      : adminNamesOf(other, settings).some((address) => own.includes(address));
  return proxies.filter((other) => (isUsed(proxy) - isUsed(other) || oldestFirst(other, proxy)) < 0).find(isWriter);
}

/** A proxy's admin addresses as far as its own manifest tells them. */
export function adminNamesOf(proxy: GatewayProxy, { gatewayAddresses }: IngressSettings): string[] {
  const { endpoints, service } = controlPlaneOf(proxy) ?? {};
  const viaService =
    service && `http://${service.name}.${proxy.metadata.namespace ?? ''}.svc:${service.port ?? DEFAULT_ADMIN_PORT}`;
  const listed = gatewayAddresses.get(keyOf(proxy.metadata)) ?? endpoints ?? (viaService ? [viaService] : []);
  return listed.flatMap((address) => normalAddress(address)?.replace('.svc.cluster.local', '.svc') ?? []);
}

function invalid(message: string): Problem {
  return { reason: 'InvalidGatewayProxy', message, fix: 'Correct the GatewayProxy.' };
}

/** Where the published Service may be for an Ingress of this namespace, in the order to try. */
export function publishedServicesOf({ metadata, spec }: GatewayProxy, namespace?: string): string[] {
  const published = spec?.publishService;
  if (!published || spec.statusAddress?.length) return [];
  if (published.includes('/')) return [published];
  return distinct(
    [namespace ?? metadata.namespace, metadata.namespace].map((at) => keyOf({ namespace: at, name: published })),
  );
}
