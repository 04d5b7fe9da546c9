import { distinct } from '../../../../../engine/rules/collections.js';
import { NETWORKING_GROUP } from '../../../gateway/rules/resources.js';
import { keyOf } from '../../../../../engine/rules/kubernetes/ref.js';
import {
  type EndpointSlice,
  type Service,
  SERVICE_NAME_LABEL,
} from '../../../../../engine/rules/kubernetes/service.js';
import { closest } from '../../../../../engine/rules/suggest.js';
import { quote } from '../../../../../engine/rules/text.js';
import type { Ingress, PluginConfig, RoutePolicy, TrafficPolicy } from './resources.js';
import { annotationsOf } from './translate/annotations.js';
import { LIMITS } from './translate/limits.js';
import { pathsOf } from './translate/paths.js';

// Who refers to what, as `namespace/name` keys. The watcher's indexes and a batch's reads both come from here.

/** An annotation can make a key of any text, so one that no object could have is shown quoted and short. */
export function showKey(key: string): string {
  return /^[a-z0-9-]{1,63}\/[a-z0-9.-]{1,253}$/.test(key) ? key : quote(key);
}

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

export function pluginSecretsOf({ metadata: { namespace }, spec }: PluginConfig): string[] {
  const enabled = spec?.plugins?.slice(0, LIMITS.plugins).filter(({ enable }) => enable !== false) ?? [];
  return distinct(enabled.flatMap(({ secretRef }) => (secretRef ? keyOf({ namespace, name: secretRef }) : [])));
}

/** The Service that an ExternalName would resolve to inside the cluster. */
export function aliasedServicesOf({ spec }: Service): string[] {
  const host = spec?.type === 'ExternalName' ? (spec.externalName ?? '') : '';
  const [, name, namespace] =
    /^(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\.|$)/.exec(host) ?? /^([^.]+)\.([^.]+)$/.exec(host) ?? [];
  return name ? [keyOf({ namespace, name })] : [];
}

export function serviceOfSlice({ metadata: { namespace, labels } }: EndpointSlice): string[] {
  const name = labels?.[SERVICE_NAME_LABEL];
  return name ? [keyOf({ namespace, name })] : [];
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
