import { groupBy } from '../../../../engine/rules/collections.js';
import { isObject } from '../../../../engine/rules/json.js';
import type { Rejection } from '../rules/describe.js';
import type { Edit } from '../rules/edit.js';
import { textOf, type Write } from '../rules/objects.js';
import { readRefusal } from '../rules/refusal.js';
import type { AdminConnection } from './connection.js';

/** One request may have 1.5 MiB, so a whole document can be too large to validate. */
export const VALIDATED_AT_ONCE = 100;

/**
 * Asks the gateway which of some writes it would refuse, and changes nothing. It finds none on a gateway that cannot
 * tell: a standalone one before 3.15, or one with etcd before 3.17.
 */
export async function refusedByValidation(
  connection: AdminConnection,
  edits: readonly Edit[],
  writesOf: (edit: Edit) => readonly Write[],
): Promise<Rejection[]> {
  const errors = new Map<string, string>();
  const puts = edits.flatMap(writesOf).filter(({ body }) => body);
  for (let start = 0; start < puts.length; start += VALIDATED_AT_ONCE) {
    const byKind = groupBy(puts.slice(start, start + VALIDATED_AT_ONCE), ({ kind }) => kind);
    const body = JSON.stringify(
      Object.fromEntries([...byKind].map(([kind, some]) => [kind, some.map((put) => put.body)])),
    );
    const { status, json } = await connection.send({ method: 'POST', path: 'configs/validate', body });
    if (status !== 200 && status !== 400) break;
    for (const error of Array.isArray(json?.errors) ? json.errors.filter((each) => isObject(each)) : []) {
      errors.set(`${textOf(error.resource_type)}/${textOf(error.resource_id)}`, textOf(error.error));
    }
  }
  return edits.flatMap((edit) => {
    const write = writesOf(edit).find(({ kind, id }) => errors.has(`${kind}/${id}`));
    const error = write && errors.get(`${write.kind}/${write.id}`);
    return write ? [{ edit, write, refusal: readRefusal(error ?? '', write.body) }] : [];
  });
}
