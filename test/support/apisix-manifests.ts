// Manifests of APISIX's own kinds. They name no namespace unless `metadata` gives one, and their class is `apisix`.

function kind(name: string) {
  return (objectName: string, spec: object = {}, metadata: object = {}) => ({
    apiVersion: 'apisix.apache.org/v2',
    kind: name,
    metadata: { name: objectName, ...metadata },
    spec: { ingressClassName: 'apisix', ...spec },
  });
}

export const apisixRoute = kind('ApisixRoute');
export const apisixUpstream = kind('ApisixUpstream');
export const apisixTls = kind('ApisixTls');
export const apisixConsumer = kind('ApisixConsumer');
export const apisixGlobalRule = kind('ApisixGlobalRule');

export function to(serviceName: string, fields: object = {}) {
  return { serviceName, servicePort: 80, ...fields };
}

/** An HTTP rule that sends `/<name>` of any host to the Service `web`. */
export function httpRule(name: string, { match, ...fields }: Record<string, unknown> & { match?: object } = {}) {
  return { name, match: { paths: [`/${name}`], ...match }, backends: [to('web')], ...fields };
}

export function streamRule(name: string, ingressPort: number, fields: object = {}) {
  return { name, protocol: 'TCP', match: { ingressPort }, backend: to('web'), ...fields };
}

/** A Pod that only has labels. */
export function pod(name: string, labels: Record<string, string>) {
  const spec = { containers: [{ name: 'app', image: 'app' }] };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels }, spec };
}

export function endpointOf(podName: string, address: string) {
  return { addresses: [address], targetRef: { kind: 'Pod', name: podName } };
}
