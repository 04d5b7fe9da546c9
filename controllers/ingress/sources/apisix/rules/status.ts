import type { Resource } from 'evenkeel';

import { truncate } from '../../../../../util/text.js';
import type { Acceptance, StatusChange } from '../../../gateway/rules/translation.js';
import { ACCEPTED, nextConditions } from '../../shared/rules/conditions.js';
import type { ApisixObject } from './resources.js';

/** The API server refuses a longer message in a condition. */
const MOST_MESSAGE_CHARACTERS = 32_768;
const MOST_CAUSES = 5;

/**
 * The change that gives an object its `Accepted` condition, unless it shows that already.
 * @param record What the message must begin with.
 */
export function acceptedStatusOf(
  resource: Resource,
  object: ApisixObject,
  { reason, problems }: Acceptance,
  now: number,
  record?: string,
): StatusChange | undefined {
  const causes = problems.slice(0, MOST_CAUSES).map(({ message, fix = '' }) => `${message}. ${fix}`.trim());
  const text = [record ?? [], reason === 'Accepted' ? ACCEPTED.message : causes].flat().join(' ');
  const message = truncate(text, MOST_MESSAGE_CHARACTERS);
  const before = object.status?.conditions ?? [];
  // A refusal names its cause, so one with another cause is out of date even when its reason is the same.
  const current = before.map((old) =>
    (old.status === 'False' || record) && old.message !== message ? { ...old, reason: '' } : old,
  );
  const conditions = nextConditions(
    object,
    current,
    { reason, message },
    new Date(now).toISOString().replace(/\.\d+/, ''),
  );
  const isNewRecord = record !== undefined && !before.some((old) => old.message?.startsWith(record));
  return conditions === current
    ? undefined
    : {
        resource,
        object,
        before: object.status,
        status: { conditions },
        correction: isNewRecord ? 'TakeoverRecord' : undefined,
      };
}
