export const KINDS = [
  'upstreams',
  'services',
  'routes',
  'ssls',
  'global_rules',
  'plugin_metadata',
  'plugin_configs',
  'consumers',
  'consumer_groups',
  'stream_routes',
  'protos',
  'secrets',
] as const;

export type Kind = (typeof KINDS)[number];

export type Body = Record<string, unknown>;

/** Gives a kind's objects in the order the gateway loaded them, which settles ties between routes. */
export type Objects = (kind: Kind) => Iterable<Body>;

/** One object's change, at the moment it takes effect. `value` is absent for a deletion. */
export interface Change {
  kind: Kind;
  id: string;
  value?: Body;
  by: 'api' | 'hand' | 'restart';
}

export function isBody(value: unknown): value is Body {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asKind(name: string | undefined): Kind | undefined {
  return KINDS.find((kind) => kind === name);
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

export function idOf(body: Body): string {
  return asId(body.id ?? body.username) ?? '';
}

/** A consumer's credentials are kept among the consumers, as `<username>/credentials/<id>`. */
export function isCredential(kind: Kind, id: string): boolean {
  return kind === 'consumers' && id.includes('/credentials/');
}

/** Reads fields that come in a singular and a plural form, such as `uri` and `uris`. */
export function oneOrMany(body: Body, singular: string): string[] {
  return [body[singular], ...asList(body[`${singular}s`])].filter((item) => typeof item === 'string');
}
