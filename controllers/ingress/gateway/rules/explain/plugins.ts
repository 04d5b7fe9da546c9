import { inAnyRange } from '../routing/addresses.js';
import { asBody, asList, type Body } from '../routing/bodies.js';
import type { NormalTraffic } from '../routing/traffic.js';
import { allOf, anyOf, evaluate, type Finding, patternFinding } from '../routing/vars.js';

/** What a plugin does with one request. Its settings can hold credentials, so `says` repeats none of them. */
export type Effect = { says: string } & (
  { effect: 'passes' } | { effect: 'answers'; status: number } | { effect: 'unknown' }
);

export type PluginEffect = Effect & { name: string; isGlobal: boolean };

interface Model {
  /** `rewrite` and `access` can answer a request, in that order. `response` can change the status of any answer. */
  phase: (typeof PHASES)[number];
  /** Higher runs first. */
  priority: number;
  run: (config: Body, request: NormalTraffic) => Effect;
}

const PHASES = ['rewrite', 'access', 'response'] as const;

const passes = (says: string): Effect => ({ effect: 'passes', says });
const answers = (status: unknown, says: string): Effect => ({ effect: 'answers', status: Number(status), says });
const unknown = (says: string): Effect => ({ effect: 'unknown', says });

function when({ holds, doubt }: Finding, then: Effect, otherwise: Effect): Effect {
  if (doubt) return unknown(`depends on ${doubt}`);
  return holds ? then : otherwise;
}

const has = ({ variables }: NormalTraffic, name: string): boolean => Boolean(variables(name).value);
const textOr = (value: unknown, usual: string): string => (typeof value === 'string' ? value : usual);

function login(config: Body, isGiven: boolean, what: string): Effect {
  if (isGiven) return unknown(`asks for ${what}, and only the gateway can check the one given`);
  return config.anonymous_consumer
    ? unknown('applies the plugins of its anonymous consumer')
    : answers(401, `asks for ${what}`);
}

const MODELS = new Map<string, Model>([
  ['fault-injection', { phase: 'rewrite', priority: 11_000, run: faultInjection }],
  [
    'cors',
    {
      phase: 'rewrite',
      priority: 4000,
      run: (_, { method }) =>
        method === 'OPTIONS' ? answers(200, 'answers a preflight itself') : passes('adds CORS headers'),
    },
  ],
  [
    'basic-auth',
    {
      phase: 'rewrite',
      priority: 2520,
      run: (config, request) => login(config, has(request, 'http_authorization'), 'a login'),
    },
  ],
  ['key-auth', { phase: 'rewrite', priority: 2500, run: keyAuth }],
  ['proxy-rewrite', { phase: 'rewrite', priority: 1008, run: () => passes('rewrites the request for the backend') }],
  ['redirect', { phase: 'rewrite', priority: 900, run: redirect }],
  ['ip-restriction', { phase: 'access', priority: 3000, run: ipRestriction }],
  ['csrf', { phase: 'access', priority: 2980, run: csrf }],
  ['forward-auth', { phase: 'access', priority: 2002, run: () => unknown('lets an authorization server decide') }],
  ['response-rewrite', { phase: 'response', priority: 899, run: responseRewrite }],
]);

const OBSERVERS =
  /^(?:.*-logg(?:er|ing)|prometheus|datadog|syslog|loggly|zipkin|opentelemetry|skywalking|request-id|gzip)$/;

/** Any other plugin may answer at any point, so it goes first. */
function modelOf(name: string): Model {
  if (name.startsWith('limit-'))
    return { phase: 'access', priority: 1000, run: () => passes('refuses only past its limit') };
  if (OBSERVERS.test(name)) return { phase: 'access', priority: 0, run: () => passes('refuses nothing') };
  return (
    MODELS.get(name) ?? {
      phase: 'rewrite',
      priority: Infinity,
      run: () => unknown('may answer the request or redirect it'),
    }
  );
}

/**
 * Each plugin in force, in the order in which they run, and the status that the client then gets.
 * @param status What the client gets if no plugin answers.
 */
export function runPlugins(
  plugins: { global: Body; route: Body },
  request: NormalTraffic,
  status: number,
): { effects: PluginEffect[]; status: number | null; decider?: PluginEffect } {
  const runs = [true, false].flatMap((isGlobal) =>
    Object.entries(isGlobal ? plugins.global : plugins.route).flatMap(([name, settings]) => {
      const [config, model] = [asBody(settings), modelOf(name)];
      const { disable, filter, priority = model.priority } = asBody(config._meta);
      if (disable) return [];
      const applies = evaluate(asList(filter), request.variables);
      const effect = when(applies, model.run(config, request), passes('its filter leaves this request out'));
      return [{ phase: model.phase, priority: Number(priority), effect: { name, isGlobal, ...effect } }];
    }),
  );
  runs.sort(
    (a, b) =>
      PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase) ||
      Number(b.effect.isGlobal) - Number(a.effect.isGlobal) ||
      b.priority - a.priority,
  );

  const acting = runs.filter(({ effect }) => effect.effect !== 'passes');
  const decider = (acting.findLast(({ phase }) => phase === 'response') ?? acting[0])?.effect;
  const effects = runs.map(({ effect }) => effect);
  return { effects, decider, status: decider ? (decider.effect === 'answers' ? decider.status : null) : status };
}

function faultInjection({ abort: given }: Body, { variables }: NormalTraffic): Effect {
  if (!given) return passes('may delay the request');
  const { vars, percentage = 100, http_status: status } = asBody(given);
  const applies = vars ? anyOf(asList(vars).map((each) => evaluate(asList(each), variables))) : { holds: true };
  const isHit = { holds: percentage === 100, doubt: percentage === 100 || percentage === 0 ? undefined : 'chance' };
  const what = status === 405 ? 'this method' : 'this request';
  return when(allOf([applies, isHit]), answers(status, `refuses ${what}`), passes(`allows ${what}`));
}

function keyAuth(config: Body, request: NormalTraffic): Effect {
  const places = [`http_${textOr(config.header, 'apikey')}`, `arg_${textOr(config.query, 'apikey')}`];
  return login(
    config,
    places.some((place) => has(request, place)),
    'an API key',
  );
}

function redirect(
  { http_to_https: toHttps, regex_uri: regex, ret_code: code = 302 }: Body,
  request: NormalTraffic,
): Effect {
  if (!toHttps) {
    const applies = regex ? patternFinding(String(asList(regex)[0]), request.uri) : { holds: true };
    return when(applies, answers(code, 'redirects'), passes('does not redirect this path'));
  }
  if (has(request, 'http_x_forwarded_proto'))
    return unknown("depends on whether the gateway trusts the client's X-Forwarded-Proto");
  if (request.variables('scheme').value === 'https') return passes('redirects plain HTTP only');
  return answers(['GET', 'HEAD'].includes(request.method) ? 301 : 308, 'redirects to HTTPS');
}

function ipRestriction(
  { whitelist, blacklist, response_code: code = 403 }: Body,
  { variables }: NormalTraffic,
): Effect {
  const { value, doubt } = variables('remote_addr');
  const [client, list] = [String(value), whitelist ? 'allow list' : 'block list'];
  const isListed = { holds: inAnyRange(client, asList(whitelist ?? blacklist).map(String)), doubt };
  const [on, off] = [`${client} is on its ${list}`, `${client} is not on its ${list}`];
  return whitelist ? when(isListed, passes(on), answers(code, off)) : when(isListed, answers(code, on), passes(off));
}

function csrf({ name }: Body, request: NormalTraffic): Effect {
  if (['GET', 'HEAD', 'OPTIONS'].includes(request.method)) return passes('asks for no token with this method');
  return login({}, has(request, `http_${textOr(name, 'apisix-csrf-token')}`), 'a CSRF token');
}

function responseRewrite({ status_code: status, vars }: Body, { variables }: NormalTraffic): Effect {
  const rewrites = passes('rewrites the response');
  return status ? when(evaluate(asList(vars), variables), answers(status, 'replaces the status'), rewrites) : rewrites;
}
