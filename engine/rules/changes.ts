import { isObject } from '../../util/json.js';
import { counted, truncate } from '../../util/text.js';

const MAX_EXAMPLES = 5;
const MAX_KINDS = 30;

export type Action = 'create' | 'update' | 'delete';

/** One write, as far as it may be known outside its activity: names and field paths, but no value. */
export interface Change {
  action: Action;
  /** A Kubernetes kind, or a gateway's such as `route`. Counted in the plural. */
  kind: string;
  name: string;
  fields?: readonly { path: string }[];
}

/** All writes of one action to one kind, with a few examples. */
export interface ChangeCount {
  action: Action;
  kind: string;
  count: number;
  names: string[];
  fields: string[];
}

/** What leaves an activity in place of its list of changes. Its size does not grow with the cluster. */
export type ChangeSummary = ChangeCount[];

export function summarize(changes: readonly Change[]): ChangeSummary {
  return mergeSummaries(
    changes.map(({ action, kind, name, fields = [] }) => ({
      action,
      kind,
      count: 1,
      names: [name],
      fields: action === 'update' ? fields.map(({ path }) => truncate(path, 120)) : [],
    })),
  );
}

export function mergeSummaries(...summaries: ChangeSummary[]): ChangeSummary {
  const merged = new Map<string, ChangeCount>();
  for (const { action, kind, count, names, fields } of summaries.flat()) {
    const sum = merged.get(`${action} ${kind}`) ?? { count: 0, names: [], fields: [] };
    // An object that is written twice counts once, for as long as every name is known.
    const isAllNamed = sum.count + count === sum.names.length + names.length;
    merged.set(`${action} ${kind}`, {
      action,
      kind,
      count: isAllNamed ? new Set([...sum.names, ...names]).size : sum.count + count,
      names: examples(sum.names, names),
      fields: examples(sum.fields, fields),
    });
  }
  return [...merged.values()];
}

/** Reads a summary from a signal, which anyone may send. What does not fit is left out. */
export function readSummary(value: unknown): ChangeSummary {
  const texts = (list: unknown): string[] =>
    Array.isArray(list) ? list.flatMap((item) => (typeof item === 'string' ? truncate(item, 400) : [])) : [];
  const counts = (Array.isArray(value) ? value : []).slice(0, MAX_KINDS).flatMap((item: unknown): ChangeCount[] => {
    const { action, kind, count, names, fields } = isObject(item) ? item : {};
    const isCount = typeof count === 'number' && Number.isSafeInteger(count) && count > 0;
    if (action !== 'create' && action !== 'update' && action !== 'delete') return [];
    if (!isCount || typeof kind !== 'string' || !/^[A-Za-z ]{1,40}$/.test(kind)) return [];
    return [{ action, kind, count, names: texts(names), fields: texts(fields) }];
  });
  return mergeSummaries(counts);
}

/** "create 40 ExternalSecrets, update 40 Namespaces", or nothing for no change. */
export function describeChanges(summary: ChangeSummary): string {
  return summary.map(({ action, count, kind }) => `${action} ${counted(count, kind)}`).join(', ');
}

function examples(kept: string[], more: string[]): string[] {
  return kept.length >= MAX_EXAMPLES ? kept : [...new Set([...kept, ...more])].slice(0, MAX_EXAMPLES);
}
