import { keyOf } from 'evenkeel/engine';

import type { Fields, Json, JsonObject } from '../../../../../../util/json.js';
import { quote } from '../../../../../../util/text.js';
import { itemsOf } from '../../../shared/rules/consent.js';
import { LIMITS } from '../../../shared/rules/limits.js';
import { displacedProtections, type Plugin } from '../../../shared/rules/plugins.js';
import type { Cluster } from '../cluster.js';
import type { Ingress } from '../resources.js';
import { unknownKeys } from '../translate/annotation-keys.js';
import { annotationPlugins } from '../translate/annotation-plugins.js';
import { unreadableValues } from '../translate/annotation-values.js';
import { ANNOTATION_PREFIX, annotationsOf } from '../translate/annotations.js';
import { unservablePaths } from '../translate/path-faults.js';
import { entriesOf } from '../translate/paths.js';
import { configuredPlugins } from '../translate/plugin-config.js';
import { routeConditions } from '../translate/route-policy.js';
import { upstreamOverrides, type UpstreamOverrides } from '../translate/upstream.js';
import { type Addresses, readAddresses, readLimits } from './access.js';
import { type Affinity, readAffinity } from './affinity.js';
import { readBasicAuth } from './basic-auth.js';
import { type Canary, readCanary } from './canary.js';
import { type ClientCheck, readClientCheck } from './client-certificates.js';
import { readCors } from './cors.js';
import { type ExternalAuth, readExternalAuth } from './external-auth.js';
import { blocks, ignored } from './findings.js';
import { readCustomHeaders, readProxying } from './proxying.js';
import { readRedirects, readRewrite, type Redirects, type Rewrite } from './redirects.js';
import { aliasesOf, HOST_NAME, ruleHostsOf } from './references.js';
import { NGINX_PREFIX } from './table.js';
import { reportUnsupported } from './unsupported.js';
import { type Balancing, readBalancing, readUpstream, type UpstreamSettings } from './upstream.js';
import { flag, isOn, Values } from './values.js';

interface Common {
  ingress: Ingress;
  /** Its `namespace/name`. */
  key: string;
  namespace: string;
  /** The hosts of its rules. */
  hosts: string[];
  values: Values;
  clientCheck?: ClientCheck;
  balancing?: Balancing;
}

/** An Ingress that has routes of its own. */
export interface Main extends Common {
  role: 'main';
  usesRegex: boolean;
  aliases: string[];
  rewrite?: Rewrite;
  redirects: Redirects;
  addresses: Addresses;
  /** The script that checks passwords. It holds their hashes. */
  basicAuth?: string;
  externalAuth?: ExternalAuth;
  affinity?: Affinity;
  cors?: JsonObject;
  customHeaders?: Record<string, string>;
  limits: Fields;
  proxying: Fields;
  upstream: UpstreamSettings;
  native: Native;
}

/** An Ingress that takes some requests of another's routes, under that one's annotations. */
export interface CanaryMember extends Common {
  role: 'canary';
  canary: Canary;
}

/** An Ingress of the dialect, with all that can be read from it alone. It holds secret values. */
export type Member = Main | CanaryMember;

/** What it asks for in APISIX's own terms, which is the way to replace an annotation that is impossible. */
interface Native {
  plugins: Plugin[];
  overrides: UpstreamOverrides;
  conditions: Json[];
}

export function readMember(ingress: Ingress, cluster: Cluster): Member {
  const values = new Values(ingress);
  const common: Common = {
    ingress,
    key: keyOf(ingress.metadata),
    namespace: ingress.metadata.namespace ?? '',
    hosts: ruleHostsOf(ingress),
    values,
    clientCheck: readClientCheck(values, cluster),
    balancing: readBalancing(values),
  };
  if (values.read('canary', flag)) return { ...common, role: 'canary', canary: readCanary(values) };

  reportUnsupported(values);
  const native = readNative(values, cluster);
  // A login of APISIX's own can replace this one while ingress-nginx still needs the annotations.
  const hasConsumers = native.plugins.some(({ name }) => name === 'basic-auth');
  return {
    ...common,
    role: 'main',
    usesRegex: values.read('use-regex', flag) === true,
    aliases: readAliases(values),
    rewrite: readRewrite(values),
    redirects: readRedirects(values),
    addresses: readAddresses(values),
    basicAuth: hasConsumers ? undefined : readBasicAuth(values, cluster),
    externalAuth: readExternalAuth(values, cluster),
    affinity: readAffinity(values),
    cors: readCors(values),
    customHeaders: readCustomHeaders(values, cluster),
    limits: readLimits(values),
    proxying: readProxying(values, cluster),
    upstream: readUpstream(values, cluster),
    native,
  };
}

function readAliases(values: Values): string[] {
  const odd = itemsOf(values.text('server-alias'), /[\s,]/)?.find((name) => !HOST_NAME.test(name));
  if (odd) values.refuse('server-alias', `holds ${quote(odd)}, which is not a host name`, 'List each name.');
  const aliases = aliasesOf(values.ingress);
  if (aliases.length === 0 || aliases.length * entriesOf(values.ingress).length <= LIMITS.entries) return aliases;
  values.refuse('server-alias', `would add more than ${LIMITS.entries} routes`, 'Use a wildcard host.');
  return [];
}

function readNative(values: Values, cluster: Cluster): Native {
  const { ingress } = values;
  const annotations = annotationsOf(ingress);
  const [configured, annotated] = [configuredPlugins(ingress, cluster), annotationPlugins(annotations)];
  const plugins = [...configured.plugins, ...annotated.plugins];
  const conditions = routeConditions(cluster.routePolicies.get(keyOf(ingress.metadata)));
  const overrides = upstreamOverrides(annotations);
  const unknown = unknownKeys(ingress);
  // Evenkeel's own annotations protect nothing, so a slip in one must not take the Ingress down.
  const slips = unknown.filter(({ message }) => message.startsWith('annotation "evenkeel.dev/'));

  const unmet = [
    unknown.filter((problem) => !slips.includes(problem)),
    unreadableValues(annotations),
    annotated.problems,
    configured.problems,
    displacedProtections(plugins),
    conditions.unmet ?? [],
    overrides.unmet ?? [],
    unservablePaths(ingress, []),
  ].flat();
  const others = [slips, overrides.problems.filter((each) => each !== overrides.unmet), conditions.conflict ?? []];
  for (const problem of unmet) values.report(blocks(problem));
  for (const problem of others.flat()) values.report(ignored(problem));
  if (annotations.flag('use-regex') && !isOn(ingress, 'use-regex')) {
    const message = `annotation ${ANNOTATION_PREFIX}use-regex has no effect in this class`;
    values.report(ignored({ message, fix: `Set ${NGINX_PREFIX}use-regex instead.`, isSameInNginx: true }));
  }
  return { plugins, overrides, conditions: conditions.vars };
}
