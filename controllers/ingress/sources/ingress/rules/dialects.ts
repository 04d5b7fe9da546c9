import { quote } from '../../../../../util/text.js';
import { classNameOf, type OurClasses } from '../../../gateway/rules/classes.js';
import type { Holdings } from '../../../gateway/rules/objects.js';
import type { Cluster } from './cluster.js';
import type { Dialect, DialectOutline, Reading } from './dialect.js';
import { ignoredParts } from './health/manifest.js';
import { INGRESS_NGINX } from './nginx/dialect.js';
import type { Ingress } from './resources.js';
import { certificatesOf } from './translate/certificates.js';
import { pathsOf } from './translate/paths.js';
import { routesOf } from './translate/routes.js';

const DIALECTS: readonly Dialect[] = [INGRESS_NGINX];

function dialectOf(ingress: Ingress, classes: OurClasses): Dialect | undefined {
  const name = classes.dialectOf(classNameOf(ingress))?.toLowerCase();
  return DIALECTS.find((dialect) => dialect.name === name);
}

/** What an Ingress refers to in its class's dialect, or with no classes in any dialect that a class may have. */
export function dialectOutlines(ingress: Ingress, classes?: OurClasses): DialectOutline[] {
  return (classes ? [dialectOf(ingress, classes) ?? []].flat() : DIALECTS).map((dialect) => dialect.outline(ingress));
}

/**
 * Reads the Ingresses of one gateway, each in the dialect of its class. One that is not among them is read alone.
 * @param held What the gateway holds for them, which says who came first to a host.
 */
export function readingsOf(
  ingresses: readonly Ingress[],
  cluster: Cluster,
  held: readonly Holdings[] = [],
): (ingress: Ingress) => Reading {
  const inDialect = (dialect?: Dialect) => ingresses.filter((each) => dialectOf(each, cluster.classes) === dialect);
  const others = new Map(inDialect().map((ingress) => [ingress, plainReading(ingress, cluster)]));
  const readings = new Map(others);
  for (const dialect of DIALECTS) {
    const own = inDialect(dialect);
    if (own.length === 0) continue;
    for (const [ingress, reading] of dialect.read({ ingresses: own, others, cluster, held })) {
      readings.set(ingress, reading);
    }
  }
  return (ingress) => readings.get(ingress) ?? readingsOf([ingress], cluster)(ingress);
}

/** The reading of APISIX's own annotations. A class with a dialect that is not known gets no guess published. */
function plainReading(ingress: Ingress, cluster: Cluster): Reading {
  const unknown = cluster.classes.dialectOf(classNameOf(ingress));
  return {
    places: pathsOf(ingress),
    certificates: () => certificatesOf(ingress, cluster.secrets),
    findings: () => ignoredParts(ingress).map((finding) => ({ ...finding, effect: 'ignored' })),
    routes(precedence) {
      const routes = routesOf(ingress, cluster, precedence);
      if (unknown === undefined) return routes;
      const message = `its IngressClass asks for the dialect ${quote(unknown)}, which Evenkeel does not know`;
      const fix = `Set the class's annotation evenkeel.dev/dialect to ${DIALECTS.map(({ name }) => name).join(' or ')}.`;
      return { ...routes, isPublishable: false, problems: [{ reason: 'UnknownDialect', message, fix }] };
    },
  };
}
