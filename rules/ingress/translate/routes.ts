import type { Problem } from '../../engine/fault.js';
import { compact, type Json, type JsonObject, unlessEmpty } from '../../json.js';
import { keyOf } from '../../kubernetes/ref.js';
import type { Cluster } from '../cluster.js';
import type { Correction } from '../../gateway/corrections.js';
import { ownerLabels } from '../../gateway/ownership.js';
import type { Ingress } from '../resources.js';
import { annotationPlugins } from './annotation-plugins.js';
import { annotationsOf } from './annotations.js';
import { backendOf } from './nodes.js';
import { type Path, pathsOf } from './paths.js';
import { configuredPlugins } from './plugin-config.js';
import type { Precedence } from './precedence.js';
import { routeCorrections } from './route-corrections.js';
import { routeConditions } from './route-policy.js';
import { upstreamOf, upstreamOverrides } from './upstream.js';

/** The Go controller's text, so that taking over from it rewrites no route. */
const DESCRIPTION = 'Created by apisix-ingress-controller, DO NOT modify it manually';

/** One path's three objects, without the ID that joins them: that depends on what a gateway already holds. */
export interface Slot {
  name: string;
  upstream: JsonObject;
  service: JsonObject;
  route: JsonObject;
  corrections: Correction[];
}

export interface Routes {
  /** The Ingress's `namespace/name`. */
  owner: string;
  slots: Slot[];
  /** False when the routes lack something that was asked for. Then only their nodes may be used. */
  isPublishable: boolean;
  problems: Problem[];
  /** Where each plugin was asked for, by its name. */
  pluginSources: ReadonlyMap<string, string>;
}

/** Translates an Ingress's paths. The result holds secret values. */
export function routesOf(ingress: Ingress, cluster: Cluster, precedence: Precedence = new Map()): Routes {
  const owner = keyOf(ingress.metadata);
  const annotations = annotationsOf(ingress);
  const labels = ownerLabels(ingress.metadata, cluster.settings.controllerName);
  const configured = configuredPlugins(ingress, cluster);
  const annotated = annotationPlugins(annotations);
  const asked = [...configured.plugins, ...annotated.plugins];
  const plugins = Object.fromEntries(asked.map(({ name, config }) => [name, config]));
  const conditions = routeConditions(cluster.routePolicies.get(owner));
  const overrides = upstreamOverrides(annotations);

  const weakening = annotated.problems.concat(configured.problems, conditions.invalid ?? []);
  const problems = weakening.concat(overrides.problems, conditions.conflict ?? []);

  const slots = pathsOf(ingress).map((path): Slot => {
    const { name } = path;
    const upstream = upstreamOf(backendOf(ingress, path, cluster), overrides, cluster);
    problems.push(...upstream.problems);
    const { uris, priority } = precedence.get(name) ?? { uris: path.uris, priority: conditions.priority };
    const onUri = path.regex === undefined ? [] : [['uri', '~~', path.regex]];
    const onHost = cluster.settings.wildcardHosts === 'one-label' ? oneLabelCondition(path) : [];

    return {
      name,
      upstream: { name, ...upstream.body },
      service: compact({ name, labels, hosts: unlessEmpty(path.hosts) }),
      route: compact({
        name,
        desc: DESCRIPTION,
        labels,
        uris,
        priority,
        vars: unlessEmpty([...onUri, ...onHost, ...conditions.vars]),
        plugins: unlessEmpty(plugins),
        enable_websocket: annotations.flag('enable-websocket') || upstream.websocket || undefined,
        status: 1,
      }),
      corrections: [
        ...upstream.corrections,
        ...routeCorrections({ path, uris, priority, onUri, onHost, conditions, plugins, annotations }),
      ],
    };
  });

  return {
    owner,
    slots,
    isPublishable: weakening.length === 0,
    problems: [...new Map(problems.map((problem) => [problem.message, problem])).values()],
    pluginSources: new Map(asked.map(({ name, source }) => [name, source])),
  };
}

/** APISIX lets `*.example.com` match at any depth. */
function oneLabelCondition({ hosts }: Path): Json[] {
  if (!hosts.some((host) => host.startsWith('*.'))) return [];
  const literal = (text: string) => text.replace(/[^\w-]/g, '\\$&');
  const patterns = hosts.map((host) => (host.startsWith('*.') ? `[^.]+${literal(host.slice(1))}` : literal(host)));
  return [['host', '~~', patterns.length === 1 ? `^${patterns.join('')}$` : `^(?:${patterns.join('|')})$`]];
}
