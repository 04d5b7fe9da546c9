import { createHash } from 'node:crypto';

import { groupBy } from '../../rules/collections.js';
import { Comparer } from '../../rules/gateway/compare.js';
import type { Rejection } from '../../rules/gateway/describe.js';
import { holdingsOfDocument, isBlank, nextDocument } from '../../rules/gateway/document.js';
import type { Edit } from '../../rules/gateway/edit.js';
import { textOf } from '../../rules/gateway/objects.js';
import { readRefusal } from '../../rules/gateway/refusal.js';
import { isObject, type JsonObject } from '../../rules/json.js';
import { type AdminConnection, type AdminRequest, GatewayFault, PROBE } from './connection.js';
import type { Commit, GatewayEndpoint, Reading } from './endpoint.js';

const VALIDATED_AT_ONCE = 100;

/** One instance of API-driven standalone APISIX: a single document, replaced whole. */
export class Standalone implements GatewayEndpoint {
  constructor(private readonly connection: AdminConnection) {}

  get address(): string {
    return this.connection.address;
  }

  /** Version 3.13 has no digests, so without one the document itself has to say. */
  async probe(): Promise<{ isBlank: boolean }> {
    const { headers } = await this.connection.send({ method: 'HEAD', path: 'configs', share: PROBE });
    return { isBlank: headers['x-digest'] === undefined && isBlank(await this.#document()) };
  }

  async read(): Promise<Reading> {
    const document = await this.#document();
    return { document, held: holdingsOfDocument(document), isBlank: isBlank(document) };
  }

  readPaths(): Promise<Reading> {
    return this.read();
  }

  /** The document is stored as it was sent, with no defaults to see through. */
  schema(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  async commit(edits: readonly Edit[], { document = {} }: Reading, startedAt: number): Promise<Commit> {
    const next = nextDocument(
      document,
      edits.flatMap(({ differences }) => differences),
      startedAt,
    );
    const error = await this.#put(next, edits);
    if (error === undefined) return { done: [...edits], rejected: [], failed: [] };

    const named = await this.#validate(edits);
    if (named.length > 0) return { done: [], rejected: named, failed: [] };
    const [edit] = edits;
    if (!edit) throw this.connection.unexpected({ method: 'PUT', path: 'configs' }, { status: 400 });
    if (edits.length === 1) return { done: [], rejected: rejectionOf(edit, error), failed: [] };

    // Before 3.15 a gateway does not say which object it refuses, so halving finds it.
    const half = Math.ceil(edits.length / 2);
    const first = await this.commit(edits.slice(0, half), await this.read(), startedAt);
    const second = await this.commit(edits.slice(half), await this.read(), startedAt);
    return { done: [...first.done, ...second.done], rejected: [...first.rejected, ...second.rejected], failed: [] };
  }

  /** Returns the gateway's error if it refused the content. */
  async #put(document: JsonObject, edits: readonly Edit[]): Promise<string | undefined> {
    const body = JSON.stringify(document);
    const headers = { 'x-digest': createHash('sha1').update(body).digest('hex') };
    const request: AdminRequest = { method: 'PUT', path: 'configs', body, headers };
    const answer = await this.connection.send(request);
    if (answer.status === 400 && /^\w+_conf_version must be/.test(answer.error)) throw this.#raced();
    if (answer.status === 400) return answer.error;
    if (answer.status >= 300) throw this.connection.unexpected(request, answer);

    // A kind sent with the version that the instance already holds is ignored in silence.
    const [{ held }, comparer] = [await this.read(), new Comparer()];
    const isHeld = edits
      .flatMap(({ differences }) => differences)
      .every(({ kind, id, body: sent }) =>
        sent ? comparer.same(kind, held[kind].get(id), sent) : !held[kind].has(id),
      );
    if (!isHeld) throw this.#raced();
    return undefined;
  }

  /** Asks about the changed objects alone, a few at a time, since a whole document can be too large to validate. */
  async #validate(edits: readonly Edit[]): Promise<Rejection[]> {
    const errors = new Map<string, string>();
    const puts = edits.flatMap(({ differences }) => differences.filter(({ body }) => body));
    for (let start = 0; start < puts.length; start += VALIDATED_AT_ONCE) {
      const byKind = groupBy(puts.slice(start, start + VALIDATED_AT_ONCE), ({ kind }) => kind);
      const body = JSON.stringify(
        Object.fromEntries([...byKind].map(([kind, some]) => [kind, some.map((put) => put.body)])),
      );
      const { status, json } = await this.connection.send({ method: 'POST', path: 'configs/validate', body });
      if (status !== 200 && status !== 400) break;
      for (const error of Array.isArray(json?.errors) ? json.errors : []) {
        if (isObject(error))
          errors.set(`${textOf(error.resource_type)}/${textOf(error.resource_id)}`, textOf(error.error));
      }
    }
    return edits.flatMap((edit) => {
      const write = edit.differences.find(({ kind, id }) => errors.has(`${kind}/${id}`));
      const error = write && errors.get(`${write.kind}/${write.id}`);
      return write ? [{ edit, write, refusal: readRefusal(error ?? '', write.body) }] : [];
    });
  }

  async #document(): Promise<JsonObject> {
    const request: AdminRequest = { method: 'GET', path: 'configs' };
    const answer = await this.connection.send(request);
    if (answer.status !== 200 || !answer.json) throw this.connection.unexpected(request, answer);
    return answer.json;
  }

  #raced(): GatewayFault {
    return new GatewayFault({
      reason: 'GatewayVersionConflict',
      message: `the gateway at ${this.address} was changed by someone else while we wrote to it`,
      fix: 'If this lasts, stop the other writer, such as APISIX Ingress Controller.',
    });
  }
}

/** With no word on which of an edit's objects it was, blame the one whose plugin is named, or else the last. */
function rejectionOf(edit: Edit, error: string): Rejection[] {
  const bodies = { bodies: edit.differences.map(({ body }) => body ?? null) };
  const write =
    edit.differences.findLast(({ body }) => readRefusal(error, body).plugin) ??
    edit.writes.at(-1) ??
    edit.differences[0];
  return write
    ? [{ edit, write, refusal: readRefusal(error, { ...bodies, plugins: write.body?.plugins ?? null }) }]
    : [];
}
