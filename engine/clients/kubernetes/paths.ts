import type { ObjectRef } from '../../rules/kubernetes/ref.js';
import { apiVersionOf, type Resource } from '../../rules/kubernetes/resource.js';

export function groupPath(resource: Resource): string {
  return `/${resource.group ? 'apis' : 'api'}/${apiVersionOf(resource)}`;
}

/** The path of an object, or of a collection when there is no name. */
export function resourcePath(
  resource: Resource,
  { namespace, name }: Partial<ObjectRef>,
  subresource?: string,
): string {
  const segments = [...(resource.namespaced && namespace ? ['namespaces', namespace] : []), resource.plural];
  if (name !== undefined) segments.push(name);
  if (subresource) segments.push(subresource);
  return `${groupPath(resource)}/${segments.map(encodeURIComponent).join('/')}`;
}

/** Users write the names in references, and an invalid one such as `..` must not lead to another API path. */
export function isPathSegment(name: string | undefined): boolean {
  // A lone surrogate cannot be put in a URL, and a server refuses a very long one, which would fail a whole batch.
  return name !== undefined && !['.', '..'].includes(name) && /^[^/%\p{Surrogate}]{1,253}$/u.test(name);
}

export function acceptFor(resource: Resource, shape: 'object' | 'list'): string | undefined {
  if (!resource.metadataOnly) return undefined;
  return `application/json;as=PartialObjectMetadata${shape === 'list' ? 'List' : ''};g=meta.k8s.io;v=v1`;
}
