import { keyOf } from 'evenkeel/engine';

import { distinct } from '../../../../../util/collections.js';
import { classNameOf } from '../../../gateway/rules/classes.js';
import { classDependenciesOf } from '../../../gateway/rules/lineage.js';
import { dependencyLines, pluginSecretsOf } from '../../shared/rules/references.js';
import type { Cluster } from './cluster.js';
import { dialectOutlines } from './dialects.js';
import { pluginConfigsOf, servicesOf, tlsSecretsOf } from './references.js';
import type { Ingress } from './resources.js';

/** What an Ingress reads, a line each, for `evenkeel describe`. */
export function dependenciesOf(ingress: Ingress, cluster: Cluster): string[] {
  const dialects = dialectOutlines(ingress, cluster.classes);
  const services = [...servicesOf(ingress), ...dialects.flatMap((each) => each.services)];
  const secrets = [...tlsSecretsOf(ingress), ...dialects.flatMap((each) => each.secrets)];
  const configs = pluginConfigsOf(ingress);
  const pluginSecrets = configs.flatMap((key) => cluster.pluginConfigs.get(key) ?? []).flatMap(pluginSecretsOf);
  const routePolicies = cluster.routePolicies.get(keyOf(ingress.metadata)) ?? [];
  const trafficPolicies = distinct(services.flatMap((key) => cluster.trafficPolicies.get(key) ?? []));
  return [
    ...classDependenciesOf(classNameOf(ingress), cluster.classes),
    ...dependencyLines('Service', services, cluster.services),
    ...dependencyLines('Secret', [...secrets, ...pluginSecrets], cluster.secrets),
    ...dependencyLines(
      'ConfigMap',
      dialects.flatMap((each) => each.configMaps),
      cluster.configMaps,
    ),
    ...dependencyLines('ApisixPluginConfig', configs, cluster.pluginConfigs),
    ...routePolicies.map(({ metadata }) => `HTTPRoutePolicy ${keyOf(metadata)}`),
    ...trafficPolicies.map(({ metadata }) => `BackendTrafficPolicy ${keyOf(metadata)}`),
  ];
}
