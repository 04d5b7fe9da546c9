import { keyOf } from 'evenkeel/engine';

import { distinct } from '../../../../../util/collections.js';
import { closest } from '../../../../../util/suggest.js';
import { NETWORKING_GROUP } from '../../../gateway/rules/resources.js';
import { LIMITS } from '../../shared/rules/limits.js';
import type { Ingress, RoutePolicy, TrafficPolicy } from './resources.js';
import { annotationsOf } from './translate/annotations.js';
import { pathsOf } from './translate/paths.js';

// Who refers to what, as `namespace/name` keys. The watcher's indexes and a batch's reads both come from here.

export function backendNamespaceOf(ingress: Ingress): string | undefined {
  // No namespace has 64 characters, so longer text still names none, and is not repeated in every key.
  return annotationsOf(ingress).text('svc-namespace')?.slice(0, 64) ?? ingress.metadata.namespace;
}

export function servicesOf(ingress: Ingress): string[] {
  const namespace = backendNamespaceOf(ingress);
  return distinct(pathsOf(ingress).map(({ backend }) => keyOf({ namespace, name: backend.name })));
}

export function tlsSecretsOf({ metadata: { namespace }, spec }: Ingress): string[] {
  return distinct(
    spec?.tls
      ?.slice(0, LIMITS.entries)
      .flatMap(({ secretName }) => (secretName ? keyOf({ namespace, name: secretName }) : [])) ?? [],
  );
}

export function pluginConfigsOf(ingress: Ingress): string[] {
  const name = annotationsOf(ingress).text('plugin-config-name');
  return name ? [keyOf({ namespace: ingress.metadata.namespace, name })] : [];
}

export function targetedIngresses(policy: RoutePolicy): string[] {
  return ingressTargetsOf(policy).map(({ key }) => key);
}

export function targetedServices(policy: TrafficPolicy): string[] {
  return serviceTargetsOf(policy).map(({ key }) => key);
}

export interface PolicyTarget {
  key: string;
  section?: string;
  /** Its group or the spelling of its kind is wrong. It still counts, so that what it was meant to protect is told. */
  isMisspelt: boolean;
}

export function ingressTargetsOf(policy: RoutePolicy): PolicyTarget[] {
  return targetsOf(policy, NETWORKING_GROUP, 'Ingress');
}

export function serviceTargetsOf(policy: TrafficPolicy): PolicyTarget[] {
  return targetsOf(policy, '', 'Service');
}

function targetsOf({ metadata: { namespace }, spec }: RoutePolicy | TrafficPolicy, group: string, kind: string) {
  return (spec?.targetRefs ?? [])
    .filter((target) => target.kind === kind || closest(target.kind, [kind]))
    .map((target) => ({
      key: keyOf({ namespace, name: target.name }),
      section: target.sectionName,
      isMisspelt: (target.group ?? '') !== group || target.kind !== kind,
    }));
}
