import { asId, type Body } from '../../controllers/ingress/gateway/rules/routing/bodies.js';

export {
  asBody,
  asId,
  asList,
  type Body,
  isBody,
  oneOrMany,
} from '../../controllers/ingress/gateway/rules/routing/bodies.js';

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

/** Gives a kind's objects in the order the gateway loaded them, which settles ties between routes. */
export type Objects = (kind: Kind) => Iterable<Body>;

/** One object's change, at the moment it takes effect. `value` is absent for a deletion. */
export interface Change {
  kind: Kind;
  id: string;
  value?: Body;
  by: 'api' | 'hand' | 'restart';
}

export function asKind(name: string | undefined): Kind | undefined {
  return KINDS.find((kind) => kind === name);
}

export function idOf(body: Body): string {
  return asId(body.id ?? body.username) ?? '';
}

/** A consumer's credentials are kept among the consumers, as `<username>/credentials/<id>`. */
export function isCredential(kind: Kind, id: string): boolean {
  return kind === 'consumers' && id.includes('/credentials/');
}
