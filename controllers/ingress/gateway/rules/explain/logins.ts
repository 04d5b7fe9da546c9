import { asBody, asId, type Body } from '../routing/bodies.js';
import type { NormalTraffic } from '../routing/traffic.js';
import { answers, type Effect, passes, unknown } from './effect.js';

/** A plugin that looks for a consumer's credential in the request. */
interface Login {
  priority: number;
  asksFor: string;
  /** The variables that may hold the credential, in the order in which the plugin reads them. */
  places: (config: Body) => string[];
  /** Compares the credential with a consumer's settings. It is unset where that takes a signature or a server. */
  belongsTo?: (credential: string, consumer: Body) => boolean;
}

const AUTHORIZATION = 'http_authorization';

const nameOr = (value: unknown, usual: string): string => asId(value) ?? usual;

export const LOGINS = new Map<string, Login>([
  [
    'wolf-rbac',
    {
      priority: 2555,
      asksFor: 'a token',
      places: () => ['arg_rbac_token', AUTHORIZATION, 'http_x_rbac_token', 'cookie_x-rbac-token'],
    },
  ],
  ['ldap-auth', { priority: 2540, asksFor: 'a login', places: () => [AUTHORIZATION] }],
  ['hmac-auth', { priority: 2530, asksFor: 'a signature', places: () => [AUTHORIZATION] }],
  [
    'basic-auth',
    {
      priority: 2520,
      asksFor: 'a login',
      places: () => [AUTHORIZATION],
      belongsTo: (credential, { username, password }) =>
        credential === `Basic ${Buffer.from(`${String(username)}:${String(password)}`).toString('base64')}`,
    },
  ],
  [
    'jwt-auth',
    {
      priority: 2510,
      asksFor: 'a token',
      places: ({ header, query, cookie }) => [
        `http_${nameOr(header, 'authorization')}`,
        `arg_${nameOr(query, 'jwt')}`,
        `cookie_${nameOr(cookie, 'jwt')}`,
      ],
    },
  ],
  [
    'key-auth',
    {
      priority: 2500,
      asksFor: 'an API key',
      places: ({ header, query }) => [`http_${nameOr(header, 'apikey')}`, `arg_${nameOr(query, 'apikey')}`],
      belongsTo: (credential, { key }) => credential === key,
    },
  ],
]);

/** What a login plugin does with a request, and the consumer that it admits the request as. */
export function logIn(
  name: string,
  config: Body,
  { variables }: NormalTraffic,
  consumers: readonly Body[],
): { effect: Effect; consumer?: Body } | undefined {
  const login = LOGINS.get(name);
  if (!login) return undefined;
  const asks = `asks for ${login.asksFor}`;
  const given = login.places(config).map((place) => variables(place).value);
  const credential = given.find((value) => value !== undefined);
  if (credential === undefined) {
    return {
      effect: config.anonymous_consumer ? unknown('applies the plugins of its anonymous consumer') : answers(401, asks),
    };
  }

  const consumer = consumers.find(({ plugins }) => {
    const settings = asBody(plugins)[name];
    return settings !== undefined && login.belongsTo?.(credential, asBody(settings));
  });
  // A credential can also be in a secret manager or a credential object, and neither of those is read.
  if (!consumer) return { effect: unknown(`${asks}, and only the gateway can check the one given`) };
  const admits = `admits consumer ${String(consumer.username)}`;
  return { consumer, effect: consumer.group_id ? unknown(`${admits}, whose group may refuse it`) : passes(admits) };
}
