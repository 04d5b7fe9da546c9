import type { Holdings } from '../objects.js';
import { labelledBackend } from '../backend.js';
import { asBody, asId, asList, type Body, isBody } from '../routing/bodies.js';
import { type Destination, nodesOf, type UpstreamNode } from '../routing/router.js';
import type { NormalTraffic } from '../routing/traffic.js';
import { allOf, anyOf, evaluate } from '../routing/vars.js';
import { filterOf } from './plugins.js';

export interface Backend {
  service?: string;
  port?: string | number;
  nodes: (UpstreamNode & { pod?: string })[];
}

/** Where a request goes if no plugin answers it. */
export interface Delivery {
  /** `null` if it cannot be told. */
  status: number | null;
  message: string;
  /** Each with the fraction of such requests that it gets, the largest first. */
  backends: (Backend & { share: number })[];
  doubts: string[];
}

interface Choice {
  upstream: Body | undefined;
  weight: number;
}

export function deliveryOf(held: Holdings, destination: Destination, request: NormalTraffic): Delivery {
  const { status, route, upstream, plugins } = destination;
  const failed = (code: number, message: string): Delivery => ({ status: code, message, backends: [], doubts: [] });
  if (!route) return failed(status, 'no route matches');

  const { choices, doubts } = splitOf(held, asBody(plugins['traffic-split']), upstream, request);
  if (!choices) return failed(500, 'its traffic-split names an upstream that the gateway does not have');
  const used = choices.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight);
  if (used.every((choice) => !choice.upstream))
    return failed(status, 'something that the route refers to is missing from the gateway');

  const total = used.reduce((sum, { weight }) => sum + weight, 0);
  const backends = used.map((choice) => ({ ...backendOf(held, choice.upstream), share: choice.weight / total }));
  const empty = backends.filter(({ nodes }) => nodes.length === 0).length;
  if (used.some((choice) => choice.upstream?.service_name)) doubts.push('the nodes come from service discovery');
  else if (empty > 0 && empty < used.length) doubts.push('the requests that go to a backend with no ready pod get 503');

  if (doubts.length > 0) return { status: null, message: 'the status cannot be told', backends, doubts };
  if (empty > 0) return { status: 503, message: 'its backend has no ready pod', backends, doubts };
  const message = `the request reaches ${used.length > 1 ? 'one of its backends, by weight' : 'its backend'}`;
  return { status: 200, message, backends, doubts };
}

/** The upstreams of the first `traffic-split` rule that matches. There are none if the plugin fails on a missing one. */
function splitOf(
  held: Holdings,
  config: Body,
  usual: Body | undefined,
  request: NormalTraffic,
): { choices?: Choice[]; doubts: string[] } {
  const doubts: string[] = [];
  const runs = filterOf(config, request);
  for (const { match, weighted_upstreams: weighted } of asList(runs.holds || runs.doubt ? config.rules : []).map(
    asBody,
  )) {
    const entries = asList(weighted).map(asBody);
    const choices = entries.map(({ upstream_id: id, upstream: inline, weight = 1 }) => ({
      upstream: id === undefined ? ([inline].find(isBody) ?? usual) : held.upstreams.get(asId(id) ?? ''),
      weight: Number(weight),
    }));
    if (entries.some(({ upstream_id: id }, index) => id !== undefined && !choices[index]?.upstream)) return { doubts };

    const conditions = asList(match).map((each) => evaluate(asList(asBody(each).vars), request.variables));
    const { holds, doubt } = allOf([runs, conditions.length > 0 ? anyOf(conditions) : { holds: true }]);
    if (doubt) doubts.push(`which backend traffic-split chooses depends on ${doubt}`);
    else if (holds && choices.length > 0) return { choices, doubts };
  }
  return { choices: [{ upstream: usual, weight: 1 }], doubts };
}

function backendOf(held: Holdings, upstream: Body | undefined): Backend {
  const labelled = labelledBackend(held.upstreams.get(asId(upstream?.id) ?? '') ?? {});
  return { service: labelled?.service, port: labelled?.port.number ?? labelled?.port.name, nodes: nodesOf(upstream) };
}
