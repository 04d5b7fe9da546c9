import type { KubeObject, ObjectRef, Resource } from 'evenkeel';
import { hasStatus, type KubeReader, type ListOptions } from 'evenkeel/engine';

/**
 * Reads what Ingresses refer to. Whoever asks for a report may have few rights, so a kind that may not be read counts as
 * empty, and the report says so.
 */
export class TolerantReader implements KubeReader {
  readonly forbiddenKinds = new Set<string>();

  /** @param isFiles Whether the reader has only some manifests, so that what it lacks may still exist. */
  constructor(
    readonly strict: KubeReader,
    readonly isFiles: boolean,
  ) {}

  get watched(): KubeReader['watched'] {
    return this.strict.watched;
  }

  /** Whether an object of this kind that was not found may exist all the same. */
  mayHide({ kind }: Resource): boolean {
    return this.isFiles || this.forbiddenKinds.has(kind);
  }

  async get<T extends KubeObject>(resource: Resource<T>, ref: ObjectRef): Promise<T | undefined> {
    try {
      return await this.strict.get(resource, ref);
    } catch (error) {
      this.#excuse(resource, error);
      return undefined;
    }
  }

  async *pages<T extends KubeObject>(resource: Resource<T>, options?: ListOptions): AsyncIterable<T[]> {
    try {
      yield* this.strict.pages(resource, options);
    } catch (error) {
      this.#excuse(resource, error);
    }
  }

  serves(resource: Resource): Promise<boolean> {
    return this.strict.serves(resource);
  }

  #excuse({ kind }: Resource, error: unknown): void {
    if (!hasStatus(error, 403)) throw error;
    this.forbiddenKinds.add(kind);
  }
}
