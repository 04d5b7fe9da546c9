import { compact, type Fields, type Json } from '../../../../../../util/json.js';
import { NGINX_PREFIX } from './table.js';
import { count, oneOf, ranges, type Values } from './values.js';

export interface Addresses {
  allowed?: string[];
  denied?: string[];
  /** An allowed address or a login is enough. */
  isEitherEnough: boolean;
}

export function readAddresses(values: Values): Addresses {
  // A chart leaves a list empty when its value is not set, and ingress-nginx then lets nobody in.
  for (const name of ['allowlist-source-range', 'whitelist-source-range', 'denylist-source-range'] as const) {
    const written = values.ingress.metadata.annotations?.[NGINX_PREFIX + name];
    if (written?.trim() !== '' || (name === 'whitelist-source-range' && written === '')) continue;
    if (name === 'allowlist-source-range' && values.text('whitelist-source-range')) continue;
    values.refuse(name, 'is empty', 'List some addresses, or remove the annotation.', 'InvalidAnnotation');
  }
  const [allowlist, whitelist] = [
    values.read('allowlist-source-range', ranges),
    values.read('whitelist-source-range', ranges),
  ];
  const denied = values.read('denylist-source-range', ranges);
  const isEitherEnough = values.read('satisfy', oneOf('any', 'all')) === 'any';
  const logins = [values.text('auth-url'), values.text('auth-type')].filter(Boolean).length;
  if (isEitherEnough && (logins > 1 || (logins > 0 && denied))) {
    values.approximate('satisfy', `GET ${values.url} with one valid login may get 401 or 403, not 200`);
  }
  return { allowed: allowlist ?? whitelist, denied, isEitherEnough };
}

/** The settings of a plugin's `_meta` that have it skip these addresses. */
export function unlessFrom(exempt: string[] | undefined): { filter?: Json } {
  return { filter: exempt && [['remote_addr', '!', 'ipmatch', exempt]] };
}

/** nginx counts a request before it asks for a login, and `forward-auth` has the priority 2002. */
const BEFORE_LOGIN = 2100;

const DEFAULT_BURST_MULTIPLIER = 5;

/** The plugins that limit each client, by name. */
export function readLimits(values: Values): Fields {
  const [rps = 0, rpm = 0, connections = 0] = [
    values.read('limit-rps', count),
    values.read('limit-rpm', count),
    values.read('limit-connections', count),
  ];
  if (rps + rpm + connections === 0) return {};
  const multiplier = values.read('limit-burst-multiplier', count) ?? DEFAULT_BURST_MULTIPLIER;
  const exempt = values.read('limit-allowlist', ranges) ?? values.read('limit-whitelist', ranges);

  const paths = values.ingress.spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
  if (paths.length > 1 || (rps > 0 && rpm > 0) || values.text('affinity')) {
    const name = rps > 0 ? 'limit-rps' : rpm > 0 ? 'limit-rpm' : 'limit-connections';
    values.approximate(name, `GET ${values.url} may get 200, not 503, from a client that has reached the limit`);
  }

  const common = { key: 'remote_addr', _meta: compact({ priority: BEFORE_LOGIN, ...unlessFrom(exempt) }) };
  // APISIX writes a number with 14 digits at most, so a longer fraction would never read back as it was sent.
  const rate = rps > 0 ? rps : Number((rpm / 60).toPrecision(6));
  const burst = Math.min((rps > 0 ? rps : rpm) * multiplier, 1e9);
  return {
    'limit-req': rate > 0 ? { rate, burst, nodelay: true, ...common } : undefined,
    // A route holds `limit-req` once, so a second rate becomes what nginx admits in a minute, with its burst.
    'limit-count':
      rps > 0 && rpm > 0 ? { count: Math.min(rpm * (multiplier + 1), 1e9), time_window: 60, ...common } : undefined,
    'limit-conn': connections > 0 ? { conn: connections, burst: 0, default_conn_delay: 0.1, ...common } : undefined,
  };
}
