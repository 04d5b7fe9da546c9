import { type Fields } from '../json.js';
import type { GatewayKind } from './objects.js';

/** Where we leave another object on a gateway than the Go controller does, on purpose. */
export const CORRECTIONS = {
  DefaultBackend: { reroutes: true, description: 'spec.defaultBackend is served' },
  PathPrecedence: { reroutes: true, description: 'paths that tie are ordered by the manifests, not by load order' },
  PrefixPath: { reroutes: true, description: 'a Prefix ignores its trailing slash, and an empty path is Prefix /' },
  WildcardHost: { reroutes: true, description: 'a wildcard host matches one label only' },
  ExternalNamePort: { reroutes: true, description: "an ExternalName backend falls back on the Ingress's port" },
  BackendNamespace: { reroutes: true, description: 'svc-namespace is limited to the allowed namespaces' },
  PolicyVars: { reroutes: true, description: 'conditions of an HTTPRoutePolicy that hold numbers are applied' },
  RewritePattern: { reroutes: true, description: 'a rewrite pattern that only PCRE understands is applied' },
  PartialIngress: { reroutes: true, description: 'an Ingress with a broken port or certificate serves the rest' },
  CertificateTie: { reroutes: true, description: "of two certificates for one host, the oldest Ingress's is used" },
  IdCollision: { reroutes: true, description: 'of two names with one ID, the newcomer gets a longer ID' },
  InlineUpstream: { reroutes: true, description: "a service's inline upstream gives way to the one kept current" },
  UpstreamAnnotations: { reroutes: false, description: 'each upstream annotation counts alone, and 0 retries too' },
  TrafficPolicy: { reroutes: false, description: "a policy's sectionName, strictTLS and requestHeaders are applied" },
  StaleAncestor: { reroutes: false, description: "a policy's status drops the classes that it no longer reaches" },
  PluginRecord: { reroutes: false, description: 'the GatewayProxy records which global plugins are ours' },
} as const;

export type CorrectionName = keyof typeof CORRECTIONS;

/** How one object would differ had the Go controller written it. */
export interface Correction {
  name: CorrectionName;
  kind: GatewayKind;
  /** The fields as that controller writes them. Unset when it writes no such object. */
  theirs?: Fields;
}
