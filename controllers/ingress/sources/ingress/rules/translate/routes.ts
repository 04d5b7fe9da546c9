import { keyOf, targetOf } from 'evenkeel/engine';

import { compact, type Json, type JsonObject, unlessEmpty } from '../../../../../../util/json.js';
import { DESCRIPTION, ownerLabels } from '../../../../gateway/rules/ownership.js';
import type { DesiredRoute, Routes } from '../../../../gateway/rules/translation.js';
import { bytesOf, LIMITS, TOO_LARGE } from '../../../shared/rules/limits.js';
import { displacedProtections, type Plugin } from '../../../shared/rules/plugins.js';
import type { Cluster } from '../cluster.js';
import type { Ingress } from '../resources.js';
import { unknownKeys } from './annotation-keys.js';
import { annotationPlugins } from './annotation-plugins.js';
import { idleCorsSettings, unreadableValues } from './annotation-values.js';
import { type Annotations, annotationsAsWritten, annotationsOf } from './annotations.js';
import { backendOf, backendRefOf } from './backend.js';
import { unmetNginxProtections } from './nginx-protections.js';
import { patternsAsText, unservablePaths } from './path-faults.js';
import { pathsOf, type Place } from './paths.js';
import { configuredPlugins } from './plugin-config.js';
import type { Precedence } from './precedence.js';
import { routeCorrections } from './route-corrections.js';
import { routeConditions } from './route-policy.js';
import { upstreamOf, upstreamOverrides } from './upstream.js';

/** Translates an Ingress's paths. The result holds secret values. */
export function routesOf(ingress: Ingress, cluster: Cluster, precedence: Precedence = new Map()): Routes {
  const owner = keyOf(ingress.metadata);
  const annotations = annotationsOf(ingress);
  const labels = ownerLabels(targetOf('Ingress', ingress.metadata), cluster.settings.controllerName);
  const paths = pathsOf(ingress);
  const configured = configuredPlugins(ingress, cluster);
  const annotated = annotationPlugins(annotations);
  const asked = [...configured.plugins, ...annotated.plugins];
  const plugins = byName(asked);
  const conditions = routeConditions(cluster.routePolicies.get(owner));
  // Every route repeats these, so their sum is judged before they are copied.
  const isRepeatable = bytesOf([plugins, conditions.vars]) * paths.length <= LIMITS.totalBytes;
  const vars = isRepeatable ? conditions.vars : [];
  const overrides = upstreamOverrides(annotations);
  const upstreams = paths.map((path) => ({
    path,
    ...upstreamOf(backendOf(ingress, path, cluster), overrides, cluster),
  }));

  // With any of these, the routes would lack something that was asked for.
  const unmet = [
    unknownKeys(ingress),
    unreadableValues(annotations),
    annotated.problems,
    configured.problems,
    displacedProtections(asked),
    unmetNginxProtections(ingress, annotations, new Set(asked.map(({ name }) => name))),
    conditions.unmet ?? [],
    overrides.unmet ?? [],
    upstreams.flatMap((upstream) => upstream.unmet ?? []),
    unservablePaths(ingress, paths),
  ].flat();
  const others = [
    overrides.problems,
    conditions.conflict ?? [],
    upstreams.flatMap((upstream) => upstream.problems),
    patternsAsText(paths),
    idleCorsSettings(annotations),
  ].flat();

  const written = annotationsAsWritten(ingress);
  const writtenPlugins = unlessEmpty(byName([...configured.plugins, ...annotationPlugins(written).plugins]));
  const items = upstreams.map(({ path, ...upstream }): DesiredRoute => {
    const { name, condition } = path;
    const { uris, priority, rivals } = precedence.get(name) ?? { uris: path.uris, priority: conditions.priority };
    const onHost = hostConditions(path, cluster.settings);
    const websocket = ({ flag }: Annotations) => flag('enable-websocket') || upstream.websocket || undefined;
    const asWritten = {
      annotations: written,
      fields: { plugins: writtenPlugins, enable_websocket: websocket(written) },
    };

    return {
      kind: 'routes',
      name,
      service: {
        name,
        body: compact({ name, labels, hosts: unlessEmpty(path.hosts) }),
        upstream: { name, body: { name, ...upstream.body }, backend: backendRefOf(ingress, path) },
      },
      body: compact({
        name,
        desc: DESCRIPTION,
        labels,
        uris,
        priority,
        vars: unlessEmpty([...(condition ? [condition] : []), ...onHost, ...vars]),
        plugins: unlessEmpty(plugins),
        enable_websocket: websocket(annotations),
        status: 1,
      }),
      corrections: [...upstream.corrections, ...routeCorrections({ path, rivals, onHost, vars, plugins, asWritten })],
    };
  });
  if (!isRepeatable || (unmet.length === 0 && !fits(items))) unmet.push(TOO_LARGE);

  return {
    items,
    isPublishable: unmet.length === 0,
    problems: [...new Map([...unmet, ...others].map((problem) => [problem.message, problem])).values()],
    pluginSources: new Map(asked.map(({ name, source }) => [name, source])),
  };
}

function byName(plugins: readonly Plugin[]): JsonObject {
  return Object.fromEntries(plugins.map(({ name, config }) => [name, config]));
}

/** Nodes do not count, so that scaling a Service up never blocks its Ingress. */
function fits(items: readonly DesiredRoute[]): boolean {
  let bytes = 0;
  return items.every(({ body, service }) => {
    bytes += bytesOf([body, service?.body, { ...service?.upstream.body, nodes: [] }]);
    return bytes <= LIMITS.totalBytes;
  });
}

/** APISIX lets `*.example.com` match at any depth. */
export function hostConditions({ hosts }: Place, { wildcardHosts }: Cluster['settings']): Json[] {
  if (wildcardHosts !== 'one-label' || !hosts.some((host) => host.startsWith('*.'))) return [];
  const literal = (text: string) => text.replace(/[^\w-]/g, '\\$&');
  const patterns = hosts.map((host) => (host.startsWith('*.') ? `[^.]+${literal(host.slice(1))}` : literal(host)));
  return [['host', '~~', patterns.length === 1 ? `^${patterns.join('')}$` : `^(?:${patterns.join('|')})$`]];
}
