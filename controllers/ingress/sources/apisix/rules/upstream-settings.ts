import type { Problem } from 'evenkeel';
import { isDnsSubdomain, keyOf, SERVICES } from 'evenkeel/engine';

import { compact, type Fields, type JsonObject, unlessEmpty } from '../../../../../util/json.js';
import { quote } from '../../../../../util/text.js';
import type { Correction } from '../../../gateway/rules/corrections.js';
import { bytesOf, judgedOnce, largerThan, LIMITS, overLimit } from '../../shared/rules/limits.js';
import { refusedAt } from '../../shared/rules/nodes.js';
import type { HealthCheck, Thresholds } from '../../shared/rules/resources.js';
import { checksOf, isTls, seconds, withoutLostFields } from '../../shared/rules/upstream-fields.js';
import type { Cluster } from './cluster.js';
import { otherBackends, rewritten, unwritten } from './corrections.js';
import {
  hasEmptyLabel,
  ignored,
  invalid,
  invalidDurations,
  invalidPort,
  invalidTimeout,
  isUnderSecond,
  negative,
  timeoutOf,
  tooMany,
  unknownChoice,
  within,
} from './fields.js';
import { discoveredHostOf } from './references.js';
import type { ApisixUpstream, UpstreamSettings } from './resources.js';
import { keyPairAt, notAllowed } from './secrets.js';

const CHOICES = {
  scheme: ['http', 'https', 'grpc', 'grpcs', 'tcp', 'tls', 'udp'],
  balancer: ['roundrobin', 'chash', 'ewma', 'least_conn'],
  hashOn: ['vars', 'header', 'cookie', 'consumer', 'vars_combinations'],
  passHost: ['pass', 'node', 'rewrite'],
  node: ['Domain', 'Service'],
};

/** What an ApisixUpstream sets on an upstream. The fields hold a private key. */
export interface Settings {
  fields: JsonObject;
  /** With any of these, no route that uses it may be published. */
  unmet: Problem[];
  gaps: Problem[];
  corrections: Correction[];
}

/** @param port The Service port whose entry of `portLevelSettings` applies. */
export function settingsOf(upstream: ApisixUpstream, port: number | undefined, cluster: Cluster): Settings {
  const source = `ApisixUpstream ${keyOf(upstream.metadata)}`;
  const fault = invalidUpstream(upstream);
  if (fault) return { fields: {}, unmet: [within(source, fault)], gaps: [], corrections: [] };

  const layers = layersOf(upstream).filter((layer) => layer.port === undefined || layer.port === port);
  const unmet: Problem[] = [];
  const laid: Fields = {};
  for (const { field, settings } of layers) {
    Object.assign(laid, resetFields(settings), inheritedFields(settings));
    const pair = settings.tlsSecret && keyPairAt(upstream, `${field}.tlsSecret`, settings.tlsSecret, cluster);
    if (pair?.ok) laid.tls = { client_cert: pair.value.cert, client_key: pair.value.key };
    else if (pair) unmet.push(pair.problem);
    const from = upstream.metadata.namespace ?? '';
    const refused = refusedAt(from, discoveredHostOf(settings), cluster);
    if (refused) unmet.push(notAllowed(`${field}.discovery`, SERVICES.kind, refused, from));
  }
  const fields = compact(laid);
  return {
    fields,
    unmet: unmet.map((problem) => within(source, problem)),
    gaps: layers.flatMap((layer) => lostScheme(upstream, layer)).map((problem) => within(source, problem)),
    corrections: [
      ...layers.flatMap(correctionsOf),
      ...(fields.checks
        ? [{ name: 'HealthCheck', kind: 'upstreams', theirs: { checks: withoutLostFields(fields).checks } } as const]
        : []),
      ...(upstream.metadata.labels?.['managed-by'] ? [rewritten('ManagedLabel', 'upstreams', 'labels')] : []),
      ...(hasEmptyLabel(upstream) ? unwritten('EmptyLabel') : []),
    ],
  };
}

/** The spec itself, or one of its entries for a port. */
interface Layer {
  field: string;
  settings: UpstreamSettings;
  port?: number;
}

function layersOf({ spec = {} }: ApisixUpstream): Layer[] {
  const ports = (spec.portLevelSettings ?? []).map((settings, index) => ({
    field: `spec.portLevelSettings[${index}]`,
    settings,
    port: settings.port,
  }));
  return [{ field: 'spec', settings: spec }, ...ports];
}

/** An entry for a port sets these even when it omits them, as in the Go controller. */
function resetFields({ scheme, loadbalancer, retries, passHost, upstreamHost }: UpstreamSettings): Fields {
  return {
    scheme: unlessEmpty(scheme) ?? 'http',
    type: unlessEmpty(loadbalancer?.type) ?? 'roundrobin',
    retries,
    pass_host: unlessEmpty(passHost),
    upstream_host: unlessEmpty(upstreamHost),
  };
}

function inheritedFields({ loadbalancer, timeout, healthCheck, discovery }: UpstreamSettings): Fields {
  return {
    ...(loadbalancer?.type === 'chash' && {
      hash_on: loadbalancer.hashOn ?? 'vars',
      key: unlessEmpty(loadbalancer.key),
    }),
    ...(timeout && { timeout: timeoutOf(timeout) }),
    ...(healthCheck && { checks: checksOf(asPolicyCheck(healthCheck)) }),
    ...(discovery && {
      discovery_type: discovery.type,
      service_name: discovery.serviceName,
      discovery_args: unlessEmpty(discovery.args),
    }),
  };
}

/** A BackendTrafficPolicy's health check has the same fields, but for these two. */
function asPolicyCheck({ active, passive }: NonNullable<UpstreamSettings['healthCheck']>): HealthCheck {
  const counted = (block?: Thresholds & { timeout?: number }) => block && { ...block, timeouts: block.timeout };
  return {
    active: active && { ...active, timeout: `${active.timeout ?? 0}ns`, unhealthy: counted(active.unhealthy) },
    passive: passive && { ...passive, unhealthy: counted(passive.unhealthy) },
  };
}

function correctionsOf({ settings: { timeout, healthCheck, tlsSecret }, port }: Layer): Correction[] {
  const { healthy, unhealthy, requestHeaders } = healthCheck?.active ?? {};
  const lacksInterval = [healthy, unhealthy].some((block) => block && !seconds(block.interval));
  return [
    ...(isUnderSecond(timeout) ? unwritten('ShortTimeout') : []),
    ...(lacksInterval ? otherBackends('CheckInterval') : []),
    ...(requestHeaders?.length ? unwritten('HealthCheck') : []),
    ...(tlsSecret && port !== undefined ? otherBackends('PortTlsSecret') : []),
  ];
}

function lostScheme({ spec }: ApisixUpstream, { field, settings, port }: Layer): Problem[] {
  const scheme = spec?.scheme ?? '';
  if (port === undefined || settings.scheme || !(isTls(scheme) || scheme === 'tls')) return [];
  const cause = `has no scheme, so port ${port} is reached in the clear although spec.scheme is ${scheme}`;
  return [ignored(field, cause, `Give the entry scheme: ${scheme}, or scheme: http if that is meant.`)];
}

/** What an ApisixUpstream's own status reports besides {@link invalidUpstream}. */
export function upstreamGaps(upstream: ApisixUpstream): Problem[] {
  return layersOf(upstream).flatMap((layer) => {
    const timeout = layer.settings.healthCheck?.active?.timeout ?? 0;
    const cause = 'is in nanoseconds and under a second, so the gateway waits one second';
    const short = ignored(`${layer.field}.healthCheck.active.timeout`, cause, 'Write 5000000000 for five seconds.');
    return [...lostScheme(upstream, layer), ...(timeout > 0 && timeout < 1e9 ? [short] : [])];
  });
}

/** The first fault in an ApisixUpstream's own spec. */
export const invalidUpstream = judgedOnce((upstream: ApisixUpstream): Problem | undefined => {
  const { spec = {} } = upstream;
  const [excess] = [
    ...tooMany('spec.portLevelSettings', spec.portLevelSettings, LIMITS.entries),
    ...tooMany('spec.externalNodes', spec.externalNodes, LIMITS.entries),
  ];
  if (excess) return excess;
  if (bytesOf(spec) > LIMITS.objectBytes) return overLimit(`spec ${largerThan(LIMITS.objectBytes)}`);
  const nodes = (spec.externalNodes ?? []).flatMap(({ type, name = '', port, weight }, index) => {
    const field = `spec.externalNodes[${index}]`;
    return [
      ...unknownChoice(`${field}.type`, unlessEmpty(type), CHOICES.node),
      ...(isDnsSubdomain(name)
        ? []
        : [invalid(`${field}.name`, `is ${quote(name)}, which is no DNS name in lower case`)]),
      ...invalidPort(`${field}.port`, port),
      ...negative(`${field}.weight`, weight),
    ];
  });
  return [...layersOf(upstream).flatMap(invalidLayer), ...nodes][0];
});

function invalidLayer({ field, settings, port }: Layer): Problem[] {
  const { scheme, loadbalancer, retries, timeout, passHost, upstreamHost, healthCheck } = settings;
  const { type, hashOn, key } = loadbalancer ?? {};
  const { healthy, unhealthy, timeout: checkTimeout } = healthCheck?.active ?? {};
  const missing = (name: string, needer: string) => invalid(`${field}.${name}`, `is missing, and ${needer} needs it`);
  return [
    invalidPort(`${field}.port`, port),
    unknownChoice(`${field}.scheme`, unlessEmpty(scheme), CHOICES.scheme),
    unknownChoice(`${field}.loadbalancer.type`, unlessEmpty(type), CHOICES.balancer),
    unknownChoice(`${field}.loadbalancer.hashOn`, hashOn, CHOICES.hashOn),
    type === 'chash' && hashOn !== 'consumer' && !key ? missing('loadbalancer.key', 'chash') : [],
    unknownChoice(`${field}.passHost`, unlessEmpty(passHost), CHOICES.passHost),
    passHost === 'rewrite' && !upstreamHost ? missing('upstreamHost', 'passHost: rewrite') : [],
    negative(`${field}.retries`, retries),
    invalidTimeout(`${field}.timeout`, timeout),
    negative(`${field}.healthCheck.active.timeout`, checkTimeout),
    invalidDurations(`${field}.healthCheck.active`, {
      'healthy.interval': healthy?.interval,
      'unhealthy.interval': unhealthy?.interval,
    }),
  ].flat();
}
