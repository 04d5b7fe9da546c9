import type { JsonObject } from '../../rules/json.js';
import { jsonObjectSchema } from '../../rules/kubernetes/object.js';
import { qualifiedName } from '../../rules/kubernetes/resource.js';
import type { Submission } from '../../rules/manifests/apply.js';
import type { Subject } from '../../rules/manifests/subject.js';
import type { ApiConnection, ApiRequest } from '../kubernetes/connection.js';
import { ApiError } from '../kubernetes/errors.js';
import { resourcePath } from '../kubernetes/paths.js';

export type Answer =
  | { type: 'stored'; object: JsonObject }
  | { type: 'refused'; message: string }
  /** The account may not ask, or the server cannot tell: the namespace may be among the same files. */
  | { type: 'none' };

export type DryRun = (subject: Subject, submission: Submission) => Promise<Answer>;

/** Asks the API server what it would store. Every request carries `dryRun=All`, so it stores nothing. */
export function dryRunOn(connection: ApiConnection): DryRun {
  const forbidden = new Set<string>();
  return async (subject, submission) => {
    const right = `${submission.type} ${qualifiedName(subject.resource)} ${subject.ref.namespace ?? ''}`;
    if (forbidden.has(right)) return { type: 'none' };
    const { query, ...request } = requestFor(subject, submission);
    try {
      const answer = await connection.send({
        ...request,
        query: { ...query, dryRun: 'All', fieldValidation: 'Strict' },
      });
      return { type: 'stored', object: jsonObjectSchema.parse(answer) };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.report.reason === 'Forbidden') forbidden.add(right);
      return isVerdict(error) ? { type: 'refused', message: error.message } : { type: 'none' };
    }
  };
}

function requestFor({ resource, ref }: Subject, submission: Submission): ApiRequest {
  const { type, body } = submission;
  if (type === 'create') {
    const path = resourcePath(resource, { namespace: ref.namespace });
    return { action: { verb: 'create', resource, ...ref }, method: 'POST', path, body };
  }
  const patch = {
    action: { verb: 'patch', resource, ...ref },
    method: 'PATCH',
    path: resourcePath(resource, ref),
  } as const;
  if (submission.type !== 'apply') return { ...patch, contentType: 'application/json-patch+json', body };
  const query = { fieldManager: submission.fieldManager, force: 'true' };
  return { ...patch, contentType: 'application/apply-patch+yaml', body, query };
}

function isVerdict(error: ApiError): boolean {
  if (error.revealServerMessage().includes('does not support dry run')) return false;
  return [400, 422].includes(error.status) || (error.status < 500 && error.report.reason === 'AdmissionDenied');
}
