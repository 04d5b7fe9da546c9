import { parseKey } from 'evenkeel/engine';

import { quote } from '../../../../../util/text.js';
import { ACCEPTED } from '../../shared/rules/conditions.js';
import { isListed } from '../../shared/rules/consent.js';
import type { Cluster } from './cluster.js';
import type { ApisixObject } from './resources.js';

// Some objects act on every tenant's requests, and so have to come from the gateway's operator.

type TrustInputs = Pick<Cluster, 'classes' | 'settings'>;

/** Whether an object may act on other namespaces' routes. */
export function isTrusted(object: ApisixObject, inputs: TrustInputs): boolean {
  return isOperators(object, inputs) || isTakenOver(object, inputs);
}

export function trustFix({ metadata: { namespace = '' } }: ApisixObject): string {
  return `Move it to the GatewayProxy's namespace, or add ${namespace} to --ingress-global-rule-namespaces.`;
}

/** What each status must begin with for an object that is trusted only because the Go controller served it. */
export function takeoverRecordOf(object: ApisixObject, inputs: TrustInputs): string | undefined {
  return !isOperators(object, inputs) && isTakenOver(object, inputs) ? recordFor(object, inputs) : undefined;
}

function isOperators(
  { metadata: { namespace = '' }, spec }: ApisixObject,
  { classes, settings }: TrustInputs,
): boolean {
  const home = parseKey(classes.placeNamed(spec?.ingressClassName)?.proxy ?? '').namespace;
  return namespace === home || isListed(namespace, settings.globalRuleNamespaces);
}

/**
 * A takeover must not drop what guards the gateway today, so an object that the Go controller accepted as it is now
 * stays allowed in that class. The status is the record, because its author cannot write it and a gateway can be emptied.
 */
function isTakenOver(object: ApisixObject, inputs: TrustInputs): boolean {
  const {
    status,
    observedGeneration,
    message = '',
  } = object.status?.conditions?.find(({ type }) => type === 'Accepted') ?? {};
  if (message.startsWith(recordFor(object, inputs))) return true;
  const isOurs = message.endsWith(ACCEPTED.message);
  return status === 'True' && !isOurs && observedGeneration === object.metadata.generation;
}

function recordFor({ spec }: ApisixObject, { classes }: TrustInputs): string {
  const className = classes.placeNamed(spec?.ingressClassName)?.className ?? '';
  return `Taken over from the Go controller in class ${quote(className)}.`;
}
