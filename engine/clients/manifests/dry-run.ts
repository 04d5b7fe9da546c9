import type { JsonObject } from '../../../util/json.js';
import { jsonObjectSchema } from '../../rules/kubernetes/object.js';
import { qualifiedName } from '../../rules/kubernetes/resource.js';
import type { ApplyRequest } from '../../rules/manifests/apply.js';
import type { KnownManifest } from '../../rules/manifests/known-manifest.js';
import type { ApiConnection, ApiRequest } from '../kubernetes/connection.js';
import { ApiError } from '../kubernetes/errors.js';
import { resourcePath } from '../kubernetes/paths.js';

export type DryRunResult =
  | { type: 'stored'; object: JsonObject }
  | { type: 'refused'; message: string }
  /** The account lacks the right, or the server cannot tell, as when the same files create the namespace. */
  | { type: 'none' };

export type DryRun = (subject: KnownManifest, apply: ApplyRequest) => Promise<DryRunResult>;

/** Asks the API server what it would store. Every request carries `dryRun=All`, so it stores nothing. */
export function dryRunOn(connection: ApiConnection): DryRun {
  const forbidden = new Set<string>();
  return async (subject, apply) => {
    const right = `${apply.type} ${qualifiedName(subject.resource)} ${subject.ref.namespace ?? ''}`;
    if (forbidden.has(right)) return { type: 'none' };
    const { query, ...request } = requestFor(subject, apply);
    try {
      const answer = await connection.send({
        ...request,
        query: { ...query, dryRun: 'All', fieldValidation: 'Strict' },
      });
      return { type: 'stored', object: jsonObjectSchema.parse(answer) };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.report.reason === 'Forbidden') forbidden.add(right);
      return isRefusal(error) ? { type: 'refused', message: error.message } : { type: 'none' };
    }
  };
}

function requestFor({ resource, ref }: KnownManifest, apply: ApplyRequest): ApiRequest {
  const { type, body } = apply;
  if (type === 'create') {
    const path = resourcePath(resource, { namespace: ref.namespace });
    return { action: { verb: 'create', resource, ...ref }, method: 'POST', path, body };
  }
  const patch = {
    action: { verb: 'patch', resource, ...ref },
    method: 'PATCH',
    path: resourcePath(resource, ref),
  } as const;
  if (apply.type !== 'apply') return { ...patch, contentType: 'application/json-patch+json', body };
  const query = { fieldManager: apply.fieldManager, force: 'true' };
  return { ...patch, contentType: 'application/apply-patch+yaml', body, query };
}

function isRefusal(error: ApiError): boolean {
  if (error.revealServerMessage().includes('does not support dry run')) return false;
  return [400, 422].includes(error.status) || (error.status < 500 && error.report.reason === 'AdmissionDenied');
}
