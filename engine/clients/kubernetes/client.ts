import type { KubeObject } from '../../rules/kubernetes/object.js';
import { refOf } from '../../rules/kubernetes/ref.js';
import { apiVersionOf, type Resource } from '../../rules/kubernetes/resource.js';
import { type Action, hasStatus } from './errors.js';
import { decode, LiveReader } from './live-reader.js';
import { acceptFor, resourcePath } from './paths.js';

/** The name under which `managedFields` records our writes. */
export const FIELD_MANAGER = 'evenkeel';

const METHODS: Partial<Record<Action['verb'], string>> = { create: 'POST', update: 'PUT', patch: 'PATCH' };

interface Write {
  verb: Action['verb'];
  body: unknown;
  contentType?: string;
  subresource?: string;
  query?: Record<string, string>;
}

/**
 * Reads and writes a live cluster. Every write takes the object as it was read and makes that its precondition,
 * so a late or raced write fails with 409 instead of overwriting. See {@link retryOnConflict}.
 */
export class KubeClient extends LiveReader {
  create<T extends KubeObject>(resource: Resource<T>, object: NoInfer<T>): Promise<T> {
    return this.#write(resource, object, { verb: 'create', body: typed(resource, object) });
  }

  replace<T extends KubeObject>(resource: Resource<T>, object: NoInfer<T>): Promise<T> {
    // The server keeps its own record of field managers when it is sent none.
    const { managedFields, ...metadata } = object.metadata;
    return this.#write(resource, object, { verb: 'update', body: typed(resource, { ...object, metadata }) });
  }

  /**
   * Server-side apply, which takes the fields over from other managers. `live` is the object as it was read. Without
   * one, this only creates: the server ignores the version for a new object, and no stored object has that version.
   */
  apply<T extends KubeObject>(
    resource: Resource<T>,
    object: KubeObject,
    { live, fieldManager }: { live: KubeObject | undefined; fieldManager: string },
  ): Promise<T> {
    const { uid, resourceVersion = '1' } = live?.metadata ?? {};
    return this.#write(resource, object, {
      verb: 'patch',
      body: typed(resource, { ...object, metadata: { ...object.metadata, uid, resourceVersion } }),
      contentType: 'application/apply-patch+yaml',
      query: { fieldManager, force: 'true' },
    });
  }

  /** A JSON merge patch: `null` removes a key, and a list is replaced whole. */
  patchMetadata<T extends KubeObject>(resource: Resource<T>, object: KubeObject, metadata: object): Promise<T> {
    return this.#mergePatch(resource, object, { metadata });
  }

  /** A JSON merge patch of the status subresource. */
  patchStatus<T extends KubeObject>(resource: Resource<T>, object: KubeObject, status: object): Promise<T> {
    return this.#mergePatch(resource, object, { status }, 'status');
  }

  /**
   * Adds or removes one finalizer, or several. Its only precondition is the UID, so that writers of the others never conflict.
   * Only built-in kinds take this patch.
   */
  setFinalizer<T extends KubeObject>(
    resource: Resource<T>,
    object: KubeObject,
    finalizer: string | string[],
    isWanted: boolean,
  ): Promise<T> {
    const field = isWanted ? 'finalizers' : '$deleteFromPrimitiveList/finalizers';
    const body = { metadata: { uid: object.metadata.uid, [field]: [finalizer].flat() } };
    return this.#write(resource, object, {
      verb: 'patch',
      body,
      contentType: 'application/strategic-merge-patch+json',
    });
  }

  /** An object that is already gone counts as deleted. One made anew under its name is a conflict. */
  async delete(resource: Resource, { metadata }: KubeObject): Promise<void> {
    try {
      await this.send({
        action: { verb: 'delete', resource, ...refOf(metadata) },
        method: 'DELETE',
        path: resourcePath(resource, metadata),
        // By default a Job would leave its pods behind.
        body: {
          preconditions: { uid: metadata.uid, resourceVersion: metadata.resourceVersion },
          propagationPolicy: 'Background',
        },
      });
    } catch (error) {
      if (!hasStatus(error, 404) || !error.isObjectMissing) throw error;
    }
  }

  #mergePatch<T extends KubeObject>(
    resource: Resource<T>,
    object: KubeObject,
    patch: { metadata?: object; status?: object },
    subresource?: string,
  ): Promise<T> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: object.metadata.resourceVersion } };
    return this.#write(resource, object, {
      verb: 'patch',
      body,
      contentType: 'application/merge-patch+json',
      subresource,
    });
  }

  async #write<T extends KubeObject>(resource: Resource<T>, { metadata }: KubeObject, write: Write): Promise<T> {
    const { verb, subresource } = write;
    const answer = await this.send({
      action: { verb, resource, subresource, ...refOf(metadata) },
      method: METHODS[verb] ?? 'POST',
      path: resourcePath(resource, verb === 'create' ? { namespace: metadata.namespace } : metadata, subresource),
      // By default the server looks for unknown fields, only to send warnings that nobody here would read.
      query: { fieldManager: FIELD_MANAGER, fieldValidation: 'Ignore', ...write.query },
      accept: acceptFor(resource, 'object'),
      contentType: write.contentType,
      body: write.body,
    });
    return decode(resource, answer);
  }
}

/**
 * Runs `attempt` again when a write in it lost a race. `attempt` is told when that has happened, and must then
 * read afresh and decide again. A conflict that persists is thrown.
 */
export async function retryOnConflict<T>(attempt: (isRetry: boolean) => Promise<T>): Promise<T> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await attempt(conflicts > 0);
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === 7) throw error;
      // Rivals that retry in step would collide again.
      if (conflicts > 0) await new Promise((resolve) => setTimeout(resolve, Math.random() * 10 * 2 ** conflicts));
    }
  }
}

function typed(resource: Resource, object: KubeObject): object {
  return { ...object, apiVersion: apiVersionOf(resource), kind: resource.kind };
}
