import type { JsonObject } from '../json.js';
import { describeTarget } from '../kubernetes/ref.js';
import { accepted, type Parsed, refused } from '../parsed.js';
import { quote } from '../text.js';
import { valueOf } from './bad-input.js';
import { goFloat32 } from './go-json.js';
import { parseQuantity } from './quantity.js';
import type { RateLimit } from './resources.js';
import type { Scope } from './scope.js';

/** In the file's order. */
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

type Quantity = string | number | null | undefined;

/** The end of the file: the rate limits and back-off of `spec.cloudProviderConfigOverrides`. */
export function overrideFields({ overrides, source }: Scope): JsonObject {
  const number = (parse: typeof parseQuantity, quantity: Quantity, field: string) =>
    valueOf(parse(quantity ?? 0), {
      reason: 'InvalidQuantity',
      at: `${field} in spec.cloudProviderConfigOverrides of ${describeTarget(source)}`,
      fix: 'Correct that number.',
    });
  const rateLimit = (config: RateLimit = {}) =>
    omitEmpty({
      cloudProviderRateLimit: config.cloudProviderRateLimit,
      cloudProviderRateLimitQPS: number(parseRate, config.cloudProviderRateLimitQPS, 'cloudProviderRateLimitQPS'),
      cloudProviderRateLimitBucket: config.cloudProviderRateLimitBucket,
      cloudProviderRateLimitQPSWrite: number(
        parseRate,
        config.cloudProviderRateLimitQPSWrite,
        'cloudProviderRateLimitQPSWrite',
      ),
      cloudProviderRateLimitBucketWrite: config.cloudProviderRateLimitBucketWrite,
    });

  const configs = new Map(overrides?.rateLimits?.map(({ name, config }) => [name, config ?? {}]));
  const clients = CLIENT_RATE_LIMITS.filter((name) => configs.has(name));
  const backOff = overrides?.backOffs ?? {};
  return {
    ...rateLimit(configs.get('defaultRateLimit')),
    ...Object.fromEntries(clients.map((name) => [name, rateLimit(configs.get(name))])),
    ...omitEmpty({
      cloudProviderBackoff: backOff.cloudProviderBackoff,
      cloudProviderBackoffRetries: backOff.cloudProviderBackoffRetries,
      cloudProviderBackoffExponent: number(
        parseQuantity,
        backOff.cloudProviderBackoffExponent,
        'cloudProviderBackoffExponent',
      ),
      cloudProviderBackoffDuration: backOff.cloudProviderBackoffDuration,
      cloudProviderBackoffJitter: number(
        parseQuantity,
        backOff.cloudProviderBackoffJitter,
        'cloudProviderBackoffJitter',
      ),
    }),
  };
}

/** Go's `omitempty`: drops `""`, `0` and `false`. */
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
