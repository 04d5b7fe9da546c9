import { z } from 'zod';

import { someOf } from '../../../util/text.js';
import { Fault, type FaultReport } from '../../rules/fault.js';
import { keyOf, type ObjectRef } from '../../rules/kubernetes/ref.js';
import { qualifiedName, type Resource } from '../../rules/kubernetes/resource.js';
import { type HttpResponse, type NoAnswer, parseRetryAfter } from '../http.js';
import { policyDenialIn, quotaDenialIn } from './denial.js';

/** A request, in the words that RBAC uses for it. */
export interface Action extends Partial<ObjectRef> {
  verb: 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete';
  resource: Pick<Resource, 'group' | 'plural'>;
  subresource?: string;
}

const statusSchema = z.object({
  message: z.string().default(''),
  reason: z.string().optional(),
  details: z
    .object({
      name: z.string().optional(),
      causes: z.array(z.object({ reason: z.string().optional(), field: z.string().optional() })).optional(),
    })
    .optional(),
});

type Status = z.infer<typeof statusSchema>;

/** The API server refused a request. The message is ours, because the server's can quote the object's values. */
export class ApiError extends Fault {
  override name = 'ApiError';
  readonly status: number;
  readonly #body: Status;

  constructor(action: Action, response: HttpResponse, sent?: unknown) {
    const body = parseStatus(response.text);
    super(explain(action, response, body, sent));
    this.status = response.status;
    this.#body = body;
  }

  /** The server's own words. They may go where the object's spec is already visible, and nowhere else. */
  revealServerMessage(): string {
    return this.#body.message || this.message;
  }

  /** A 404 that speaks of an object, as opposed to one for a path that the server does not serve. */
  get isObjectMissing(): boolean {
    return this.status === 404 && Boolean(this.#body.details?.name);
  }

  get isNamespaceTerminating(): boolean {
    return this.#body.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function unreachable(server: string, cause: NoAnswer): Fault {
  return new Fault({
    reason: 'KubernetesUnreachable',
    message: `cannot reach the Kubernetes API server at ${server}: ${cause.message}`,
    fix: 'Check the API server, and the network and certificates between it and Evenkeel.',
  });
}

export function noCredentials(
  server: string,
  cause: string,
  fix = 'Check that kubectl works with the same kubeconfig.',
): Fault {
  return new Fault({ reason: 'InvalidKubeconfig', message: `cannot get credentials for ${server}: ${cause}`, fix });
}

export function malformed(resource: Resource, error: z.ZodError): Fault {
  const fields = someOf(error.issues.map(({ path }) => path.join('.')));
  return new Fault({
    reason: 'MalformedObject',
    message: `the API server sent a ${resource.kind} with an unexpected type at ${fields}`,
    fix: `Check that the installed CRD ${qualifiedName(resource)} is upstream's.`,
  });
}

function parseStatus(text: string): Status {
  try {
    return statusSchema.parse(JSON.parse(text));
  } catch {
    return { message: '' };
  }
}

function resourceNameOf({ resource, subresource }: Action): string {
  return qualifiedName(resource) + (subresource ? `/${subresource}` : '');
}

/** The start of an error's message, such as "cannot get secrets shop/tls" or "cannot list services in shop". */
export function describeAttempt(action: Action): string {
  const { verb, name, namespace } = action;
  const where = name === undefined ? namespace && `in ${namespace}` : keyOf({ name, namespace });
  return `cannot ${verb} ${resourceNameOf(action)}${where ? ` ${where}` : ''}`;
}

function explain(action: Action, { status, headers }: HttpResponse, body: Status, sent: unknown): FaultReport {
  const [resource, attempt] = [resourceNameOf(action), describeAttempt(action)];

  if (status === 401) {
    const fix = "Renew the credentials in the kubeconfig, or check the pod's service account.";
    return { reason: 'Unauthorized', message: `${attempt}: the API server refused our credentials`, fix };
  }
  if (status === 403 && body.message.includes(' cannot impersonate resource ')) {
    const fix = 'Grant "impersonate" to the kubeconfig\'s user, or remove its "as" fields.';
    return { reason: 'Forbidden', message: `${attempt}: the API server refused the kubeconfig's impersonation`, fix };
  }
  if (status === 403 && / cannot \w+ (resource|path) /.test(body.message)) {
    const fix = `Grant "${action.verb}" on ${resource} in the Role or ClusterRole that Evenkeel runs under.`;
    return {
      reason: 'Forbidden',
      message: `${attempt}: the RBAC right "${action.verb}" on ${resource} is missing`,
      fix,
    };
  }
  if (status === 404 && !body.details?.name) {
    const fix = `Install the CRD ${qualifiedName(action.resource)}.`;
    return { reason: 'NotInstalled', message: `${attempt}: the API server does not serve it`, fix };
  }
  const mention = /(?:admission webhook|calling webhook|ValidatingAdmissionPolicy|quota:) ["']?[\w.-]+["']?/.exec(
    body.message,
  )?.[0];
  if (mention) {
    const denier = mention.replace('calling', 'admission').replace(':', '');
    // Only values that we sent can be removed, and a policy may also quote old values or a decoded Secret.
    const isKnown = action.verb === 'create' && action.resource.plural !== 'secrets';
    const said = quotaDenialIn(body.message) ?? (isKnown ? policyDenialIn(body.message, sent) : undefined);
    return {
      reason: 'AdmissionDenied',
      message: `${attempt}: stopped by ${denier}${said ? `: ${said}` : ''}`,
      fix: `Satisfy or repair ${denier}.`,
    };
  }
  const fields = someOf([...new Set(body.details?.causes?.flatMap(({ field }) => field ?? []))]);
  const retryAfterMs = parseRetryAfter(headers['retry-after']);
  return {
    reason: status === 422 ? 'Invalid' : 'KubernetesError',
    message: `${attempt}: HTTP ${status}${body.reason ? ` ${body.reason}` : ''}${fields && ` at ${fields}`}`,
    fix:
      status === 422
        ? 'Correct the field that the API server refused.'
        : "If this lasts, check the API server's health.",
    ...(retryAfterMs !== undefined && { retryAfterMs }),
  };
}
