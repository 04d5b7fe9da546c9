import { failure, refuseIfTooLarge, syntaxError, type AdminRequest, type Reply } from '../messages.js';
import { asBody, asList, idOf, isBody, KINDS, type Body, type Kind, type Objects } from '../objects.js';
import type { Behaviour } from '../version.js';
import { checkObject } from './object.js';
import { Refusal } from './refusal.js';

export interface DocumentError {
  resource_type: Kind;
  resource_id?: string;
  index?: number;
  error: string;
}

/** Every problem of a whole configuration. References between its objects are not checked. */
export function documentErrors(
  document: Body,
  stored: Objects,
  behaviour: Behaviour,
  kinds: readonly Kind[] = KINDS,
): DocumentError[] {
  const errors: DocumentError[] = [];
  for (const kind of kinds) {
    if (typeof (document[`${kind}_conf_version`] ?? 0) !== 'number') {
      errors.push({ resource_type: kind, error: `${kind}_conf_version must be a number` });
    }
    const seen = new Set<string>();
    for (const [index, item] of asList(document[kind]).entries()) {
      const { modifiedIndex, ...body } = asBody(item);
      const id = idOf(body);
      const report = (error: string) => errors.push({ resource_type: kind, resource_id: id, index, error });
      try {
        checkObject(kind, body, stored, behaviour);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        report(error.message);
      }
      if (seen.has(id)) report(`found duplicate id ${id} in ${kind}`);
      seen.add(id);
    }
  }
  return errors;
}

export function unreadableDocument({ text }: AdminRequest): Reply {
  return failure(400, text === '' ? 'invalid request body: empty request body' : syntaxError(text));
}

/** `POST /apisix/admin/configs/validate`, which is the same in both modes. */
export function answerValidation(request: AdminRequest, stored: Objects, behaviour: Behaviour): Reply {
  const tooLarge = refuseIfTooLarge(request);
  if (tooLarge) return tooLarge;
  if (!isBody(request.body)) return unreadableDocument(request);
  const errors = documentErrors(request.body, stored, behaviour);
  if (errors.length === 0) return { status: 200, body: {} };
  return { status: 400, body: { error_msg: 'Configuration validation failed', errors } };
}
