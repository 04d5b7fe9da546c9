import { distinct } from '../../../../../engine/rules/collections.js';
import { digestOf } from '../../../../../engine/rules/digest.js';
import { PAUSED, PAUSED_UNTIL } from '../../../../../engine/rules/pause.js';
import { nameClaims, routeClaims } from '../../../gateway/rules/claims.js';
import { classNameOf } from '../../../gateway/rules/classes.js';
import { routeNames, type SourceKind } from '../../../gateway/rules/source.js';
import { addressesOf } from './addresses.js';
import { ignoredParts } from './health/manifest.js';
import { pluginConfigsOf, servicesOf, tlsSecretsOf } from './references.js';
import { type Ingress, INGRESSES } from './resources.js';
import { isMeantForUs } from './translate/annotation-keys.js';
import { serverNames } from '../../shared/rules/key-pair.js';
import { LIMITS } from '../../shared/rules/limits.js';
import { isNginxProtection } from './translate/nginx-protections.js';
import { pathsOf } from './translate/paths.js';

/** The names are the Go controller's. Neither a namespace nor an Ingress can have an underscore in its own. */
export const INGRESS_KIND: SourceKind<Ingress> = {
  kind: INGRESSES.kind,
  resource: INGRESSES,
  namePrefix: ({ namespace = '', name }) => `${namespace}_${name}_`,
  certificateName: ({ namespace = '', name }, position) => `Ingress_${namespace}_${name}_${position}`,

  ownerOfUpstream(upstream) {
    const [, namespace, name] = /^([^_]+)_([^_]+)_(?:\d+-\d+|default)$/.exec(upstream) ?? [];
    return name === undefined ? undefined : { namespace, name };
  },

  outline(ingress) {
    const [className, paths, tls] = [
      classNameOf(ingress),
      pathsOf(ingress),
      (ingress.spec?.tls ?? []).slice(0, LIMITS.entries),
    ];
    const read = Object.entries(ingress.metadata.annotations ?? {}).filter(
      ([key]) => (isMeantForUs(key) && key !== PAUSED && key !== PAUSED_UNTIL) || isNginxProtection(key),
    );
    const places = paths.flatMap(({ hosts, uris, type }) => routeClaims(hosts, uris, type === 'regex'));
    const names = tls.flatMap(({ hosts }) => nameClaims(hosts?.length ? serverNames(hosts) : 'unknown'));
    const ignored = ignoredParts(ingress);
    return {
      className,
      inputs: digestOf(ingress.spec, read, className),
      claims: distinct([...places, ...names]),
      names: paths.flatMap(({ name }) => routeNames(name)),
      certificates: tls.length,
      services: servicesOf(ingress),
      secrets: tlsSecretsOf(ingress),
      pluginConfigs: pluginConfigsOf(ingress),
      addresses: digestOf(addressesOf(ingress)),
      ignored: ignored.length > 0 ? digestOf(ignored) : undefined,
    };
  },
};
