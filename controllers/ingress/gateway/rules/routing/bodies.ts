// A gateway also holds what others wrote, so the router takes nothing about an object's shape for granted.

export type Body = Record<string, unknown>;

export type RoutingKind = 'routes' | 'services' | 'upstreams' | 'plugin_configs' | 'global_rules' | 'ssls';

/** Gives a kind's objects in the order the gateway loaded them, which settles ties between routes. */
export type RoutingObjects = (kind: RoutingKind) => Iterable<Body>;

export function isBody(value: unknown): value is Body {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asBody(value: unknown): Body {
  return isBody(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** APISIX takes a string or a number wherever it takes an ID. */
export function asId(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
}

/** Reads fields that come in a singular and a plural form, such as `uri` and `uris`. */
export function oneOrMany(body: Body, singular: string): string[] {
  return [body[singular], ...asList(body[`${singular}s`])].filter((item) => typeof item === 'string');
}
