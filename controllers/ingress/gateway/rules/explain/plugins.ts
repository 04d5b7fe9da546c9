import { asBody, asId, asList, type Body } from '../routing/bodies.js';
import { type NormalTraffic, withVariables } from '../routing/traffic.js';
import { evaluate } from '../routing/vars.js';
import { type Effect, passes, unknown, when } from './effect.js';
import { logIn, LOGINS } from './logins.js';
import { type Model, modelOf } from './plugin-models.js';

export type PluginEffect = Effect & { name: string; isGlobal: boolean };

export interface PluginsInForce {
  global: Body;
  route: Body;
  consumers: readonly Body[];
}

export interface PluginRun {
  /** In the order in which the plugins run. */
  effects: PluginEffect[];
  /** The plugin that decides the status, or keeps it from being told. */
  decider?: PluginEffect;
}

interface Plugin extends Model {
  name: string;
  isGlobal: boolean;
  config: Body;
}

const EVERY_STATUS = Array.from({ length: 400 }, (_, index) => String(200 + index));

/**
 * Runs the plugins in the gateway's order. A consumer's own plugins join those of the route once a login has admitted it.
 * @param status What the client gets if no plugin answers. 200 stands for any answer of a backend.
 */
export function runPlugins(plugins: PluginsInForce, request: NormalTraffic, status: number | null): PluginRun {
  const effects: PluginEffect[] = [];
  const firstToAct = () => effects.find(({ effect }) => effect !== 'passes');
  let consumer: Body = {};

  function run(plugin: Plugin): void {
    const isOpen = effects.some(({ effect }) => effect === 'unknown');
    const name = { value: asId(consumer.username), doubt: isOpen ? 'which consumer is admitted' : undefined };
    const seen = withVariables(request, { consumer_name: name });
    const login = logIn(plugin.name, plugin.config, seen, plugins.consumers);
    const effect = filtered(plugin, seen, login?.effect ?? plugin.run(plugin.config, seen));
    if (login?.consumer && effect === login.effect) consumer = login.consumer;
    effects.push({ name: plugin.name, isGlobal: plugin.isGlobal, ...effect });
  }

  inOrder('rewrite', plugins.global, plugins.route).forEach(run);
  const own = Object.entries(asBody(consumer.plugins)).filter(([name]) => !LOGINS.has(name));
  inOrder('rewrite', {}, Object.fromEntries(own.filter(([name]) => !(name in plugins.route)))).forEach(run);
  const merged = { ...plugins.route, ...Object.fromEntries(own) };
  inOrder('access', plugins.global, merged).forEach(run);

  let decider = firstToAct();
  for (const plugin of inOrder('response', plugins.global, merged)) {
    const before = decider ? (decider.effect === 'answers' ? decider.status : null) : status;
    const effect = onResponse(plugin, request, !decider && before === 200 ? 'backend' : before);
    const named = { name: plugin.name, isGlobal: plugin.isGlobal, ...effect };
    effects.push(named);
    if (effect.effect === 'answers' || (effect.effect === 'unknown' && decider?.effect !== 'unknown')) decider = named;
  }
  return { effects, decider };
}

/** Whether a plugin is on and its filter lets it run for this request. */
export function filterOf(config: Body, { variables }: NormalTraffic): ReturnType<typeof evaluate> {
  const { disable, filter } = asBody(config._meta);
  return disable ? { holds: false } : evaluate(asList(filter), variables);
}

function inOrder(phase: Model['phase'], global: Body, route: Body): Plugin[] {
  return [global, route].flatMap((plugins) =>
    Object.entries(plugins)
      .flatMap(([name, settings]): Plugin[] => {
        const [config, model] = [asBody(settings), modelOf(name, asBody(settings))];
        const { disable, priority = model.priority } = asBody(config._meta);
        if (disable || model.phase !== phase) return [];
        return [{ ...model, name, config, priority: Number(priority), isGlobal: plugins === global }];
      })
      .sort((a, b) => b.priority - a.priority),
  );
}

function filtered({ config }: Plugin, request: NormalTraffic, effect: Effect): Effect {
  return when(filterOf(config, request), effect, passes('its filter leaves this request out'));
}

/** @param status The gateway's own answer so far, or `null` if that cannot be told. */
function onResponse(plugin: Plugin, request: NormalTraffic, status: number | 'backend' | null): Effect {
  const given = (value: string | undefined, upstream: string | undefined, doubt?: string): Effect => {
    const seen = withVariables(request, { status: { value, doubt }, upstream_status: { value: upstream, doubt } });
    return filtered(plugin, seen, plugin.run(plugin.config, seen));
  };
  if (status === null) return given(undefined, undefined, 'the answer so far');
  if (status !== 'backend') return given(String(status), undefined);
  // The backend may answer anything, so the effect is known only if it is the same for every status.
  const usual = given('200', '200');
  const isAlways = EVERY_STATUS.every((each) => given(each, each).effect === usual.effect);
  return isAlways ? usual : unknown("depends on the backend's status");
}
