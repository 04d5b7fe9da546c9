import { type Problem, SECRETS } from 'evenkeel';
import { hasStatus, type KubeReader, problemOf } from 'evenkeel/engine';

/** Someone who may not read Secrets should still learn the rest. */
export function withoutForbiddenSecrets(reader: KubeReader, unknown: Problem[]): KubeReader {
  return {
    watched: reader.watched,
    pages: (resource, options) => reader.pages(resource, options),
    serves: (resource) => reader.serves(resource),
    get: (resource, ref) =>
      reader.get(resource, ref).catch((error: unknown) => {
        if (resource.kind !== SECRETS.kind || !hasStatus(error, 403)) throw error;
        unknown.push({ ...problemOf(error.report), message: `certificates were not judged: ${error.message}` });
        return undefined;
      }),
  };
}
