import { describeTarget, type Target } from 'evenkeel/engine';

import type { JsonObject } from '../../../util/json.js';
import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';
import { requireValid } from './bad-input.js';
import type { ClusterConfig } from './cluster-config.js';
import { goFloat32, parseQuantity } from './go-compat.js';
import type { Overrides, RateLimit } from './resources.js';

/** The file lists them in this order. */
const CLIENT_RATE_LIMITS = [
  'routeRateLimit',
  'subnetsRateLimit',
  'interfaceRateLimit',
  'routeTableRateLimit',
  'loadBalancerRateLimit',
  'publicIPAddressRateLimit',
  'securityGroupRateLimit',
  'virtualMachineRateLimit',
  'storageAccountRateLimit',
  'diskRateLimit',
  'snapshotRateLimit',
  'virtualMachineScaleSetRateLimit',
  'virtualMachineSizesRateLimit',
  'availabilitySetRateLimit',
];

/** Returns the last fields of the file, which are the rate limits and back-off of `spec.cloudProviderConfigOverrides`. */
export function overrideFields({ overrides, source }: ClusterConfig): JsonObject {
  const configs = new Map(overrides?.rateLimits?.map(({ name, config }) => [name, config ?? {}]));
  const clients = CLIENT_RATE_LIMITS.filter((name) => configs.has(name));
  return {
    ...rateLimitFields(configs.get('defaultRateLimit'), source),
    ...Object.fromEntries(clients.map((name) => [name, rateLimitFields(configs.get(name), source)])),
    ...backOffFields(overrides?.backOffs ?? {}, source),
  };
}

function rateLimitFields(config: RateLimit | undefined, source: Target): JsonObject {
  const rate = (field: 'cloudProviderRateLimitQPS' | 'cloudProviderRateLimitQPSWrite') =>
    numberAt(field, source, parseRate(config?.[field] ?? 0));
  return omitEmpty({
    cloudProviderRateLimit: config?.cloudProviderRateLimit,
    cloudProviderRateLimitQPS: rate('cloudProviderRateLimitQPS'),
    cloudProviderRateLimitBucket: config?.cloudProviderRateLimitBucket,
    cloudProviderRateLimitQPSWrite: rate('cloudProviderRateLimitQPSWrite'),
    cloudProviderRateLimitBucketWrite: config?.cloudProviderRateLimitBucketWrite,
  });
}

function backOffFields(backOff: NonNullable<Overrides['backOffs']>, source: Target): JsonObject {
  const factor = (field: 'cloudProviderBackoffExponent' | 'cloudProviderBackoffJitter') =>
    numberAt(field, source, parseQuantity(backOff[field] ?? 0));
  return omitEmpty({
    cloudProviderBackoff: backOff.cloudProviderBackoff,
    cloudProviderBackoffRetries: backOff.cloudProviderBackoffRetries,
    cloudProviderBackoffExponent: factor('cloudProviderBackoffExponent'),
    cloudProviderBackoffDuration: backOff.cloudProviderBackoffDuration,
    cloudProviderBackoffJitter: factor('cloudProviderBackoffJitter'),
  });
}

function numberAt(field: string, source: Target, parsed: Parsed<number>): number {
  return requireValid(parsed, {
    reason: 'InvalidQuantity',
    at: `${field} in spec.cloudProviderConfigOverrides of ${describeTarget(source)}`,
    fix: 'Correct that number.',
  });
}

/** Drops `""`, `0` and `false`, as Go's `omitempty` does. */
export function omitEmpty(fields: Record<string, string | number | boolean | null | undefined>): JsonObject {
  return Object.fromEntries(Object.entries(fields).flatMap(([key, value]) => (value ? [[key, value]] : [])));
}

/** The cloud provider holds its rates in 32 bits. */
function parseRate(quantity: string | number): Parsed<number> {
  const parsed = parseQuantity(quantity);
  if (!parsed.ok) return parsed;
  const rate = goFloat32(parsed.value);
  return Number.isFinite(rate) ? accepted(rate) : refused(`${quote(String(quantity))} is too large`);
}
