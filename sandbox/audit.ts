import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';

import { z } from 'zod';

export interface AuditedRequest {
  /** As RBAC names it: `get`, `list`, `watch`, `create`, `patch` and so on. */
  verb: string;
  /** The plural, with any subresource: `ingresses/status`. Absent for discovery. */
  resource?: string;
  namespace?: string;
  name?: string;
  /** The path and query. */
  uri: string;
  user: string;
  /** The answer's status. Absent while the request is under way, as is the name of an object being created. */
  code?: number;
}

const eventSchema = z.object({
  auditID: z.string(),
  stage: z.string(),
  verb: z.string(),
  requestURI: z.string(),
  userAgent: z.string().optional(),
  user: z.object({ username: z.string().default('') }),
  objectRef: z
    .object({ resource: z.string(), subresource: z.string(), namespace: z.string(), name: z.string() })
    .partial()
    .default({}),
  responseStatus: z.object({ code: z.number() }).optional(),
});

const WRITES = new Set(['create', 'update', 'patch', 'delete', 'deletecollection']);

/** A point in the API server's audit log. A request that has taken effect is always listed, whatever the timing. */
export class AuditMark {
  readonly #file: string;
  readonly #userAgent: string;
  /** Callers poll, so each line is read only once. */
  #offset: number;
  readonly #requests = new Map<string, AuditedRequest>();

  constructor(file: string, userAgent = 'evenkeel') {
    this.#file = file;
    this.#offset = statSync(file).size;
    this.#userAgent = userAgent;
  }

  /** The requests that have arrived since the mark, in order. */
  requests(): AuditedRequest[] {
    const requests = this.#requests;
    for (const line of this.#newLines()) {
      const event = eventSchema.parse(JSON.parse(line));
      if (!event.userAgent?.startsWith(this.#userAgent)) continue;
      if (event.stage !== 'RequestReceived' && !requests.has(event.auditID)) continue;
      const { resource, subresource, namespace, name } = event.objectRef;
      requests.set(event.auditID, {
        verb: event.verb,
        resource: subresource ? [resource, subresource].join('/') : resource,
        namespace,
        name,
        uri: event.requestURI,
        user: event.user.username,
        code: event.responseStatus?.code,
      });
    }
    return [...requests.values()];
  }

  /** The requests that ask for a change, even if refused. Dry runs and access reviews are left out. */
  writes(): AuditedRequest[] {
    return this.requests().filter(
      ({ verb, uri, resource }) => WRITES.has(verb) && !/[?&]dryRun=/.test(uri) && !resource?.endsWith('reviews'),
    );
  }

  /** The server may be in the middle of a line, both at the mark and now. */
  #newLines(): string[] {
    const file = openSync(this.#file, 'r');
    try {
      const buffer = Buffer.alloc(fstatSync(file).size - this.#offset);
      readSync(file, buffer, { position: this.#offset });
      this.#offset += buffer.lastIndexOf('\n') + 1;
      const lines = buffer.toString().split('\n').slice(0, -1);
      return lines.filter((line) => line.startsWith('{"kind":"Event"'));
    } finally {
      closeSync(file);
    }
  }
}
