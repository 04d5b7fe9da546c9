import { PAUSED, PAUSED_UNTIL } from 'evenkeel/engine';

import { distinct } from '../../../../../util/collections.js';
import { digestOf } from '../../../../../util/digest.js';
import { unlessEmpty } from '../../../../../util/json.js';
import { nameClaims, routeClaims } from '../../../gateway/rules/claims.js';
import { classNameOf } from '../../../gateway/rules/classes.js';
import { routeNames, type SourceKind } from '../../../gateway/rules/source.js';
import { serverNames } from '../../shared/rules/key-pair.js';
import { LIMITS } from '../../shared/rules/limits.js';
import { addressesOf } from './addresses.js';
import { dialectOutlines } from './dialects.js';
import { ignoredParts } from './health/manifest.js';
import { INGRESS_NAMING } from './naming.js';
import { pluginConfigsOf, servicesOf, tlsSecretsOf } from './references.js';
import { type Ingress, INGRESSES } from './resources.js';
import { isMeantForUs } from './translate/annotation-keys.js';
import { pathsOf } from './translate/paths.js';

export const INGRESS_KIND: SourceKind<Ingress> = {
  kind: INGRESSES.kind,
  resource: INGRESSES,
  ...INGRESS_NAMING,

  outline(ingress) {
    const [className, paths, tls] = [
      classNameOf(ingress),
      pathsOf(ingress),
      (ingress.spec?.tls ?? []).slice(0, LIMITS.entries),
    ];
    const read = Object.entries(ingress.metadata.annotations ?? {}).filter(
      ([key]) => isMeantForUs(key) && key !== PAUSED && key !== PAUSED_UNTIL,
    );
    const places = paths.flatMap(({ hosts, uris, type }) => routeClaims(hosts, uris, type === 'regex'));
    const names = tls.flatMap(({ hosts }) => nameClaims(hosts?.length ? serverNames(hosts) : 'unknown'));
    // An outline does not see the class, so it holds what any dialect would read.
    const dialects = dialectOutlines(ingress);
    const foreign = dialects.flatMap(({ annotations }) => annotations);
    const ignored = [...ignoredParts(ingress), ...foreign];
    return {
      className,
      inputs: digestOf(ingress.spec, read, foreign, className),
      claims: distinct([...places, ...names]),
      dialectClaims: dialects.flatMap(({ claims }) => claims),
      joinsRivals: dialects.some(({ joinsRivals }) => joinsRivals) || undefined,
      names: paths.flatMap(({ name }) => routeNames(name)),
      certificates: tls.length,
      services: distinct([...servicesOf(ingress), ...dialects.flatMap(({ services }) => services)]),
      secrets: distinct([...tlsSecretsOf(ingress), ...dialects.flatMap(({ secrets }) => secrets)]),
      configMaps: unlessEmpty(dialects.flatMap(({ configMaps }) => configMaps)),
      pluginConfigs: pluginConfigsOf(ingress),
      addresses: digestOf(addressesOf(ingress)),
      ignored: ignored.length > 0 ? digestOf(ignored) : undefined,
    };
  },
};
