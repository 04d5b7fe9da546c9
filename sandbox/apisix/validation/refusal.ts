import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { asBody, asList } from '../objects.js';
import { NONE_OF_ANY } from './fields.js';

/** A body that APISIX answers with 400. The message is its `error_msg`. */
export class Refusal extends Error {}

/** Gives the value with its defaults filled in, or throws the first problem in the words of APISIX's validator. */
export function conform<T>(schema: z.ZodType<T>, value: unknown, prefix: string): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  // Lua has one kind of table, so an empty object passes for an empty array.
  const table = result.error.issues.find(
    (issue) => issue.code === 'invalid_type' && issue.expected === 'array' && isDeepStrictEqual(issue.input, {}),
  );
  if (table) return conform(schema, withEmptyArrayAt(value, table.path), prefix);
  throw new Refusal(prefix + result.error.issues.slice(0, 1).map(describe).join());
}

function withEmptyArrayAt(value: unknown, [step, ...rest]: PropertyKey[]): unknown {
  if (step === undefined) return [];
  if (typeof step === 'number') return asList(value).with(step, withEmptyArrayAt(asList(value)[step], rest));
  return { ...asBody(value), [step]: withEmptyArrayAt(asBody(value)[String(step)], rest) };
}

function describe(issue: z.core.$ZodIssue): string {
  const { path } = issue;
  if (issue.code === 'invalid_type' && issue.input === undefined && path.length > 0) {
    return `${locate(path.slice(0, -1))}property "${String(path.at(-1))}" is required`;
  }
  return locate(path) + problem(issue);
}

function locate(path: PropertyKey[]): string {
  const steps = path.map((step, index) => {
    if (typeof step === 'number') return `failed to validate item ${step + 1}: `;
    if (path[index - 1] === 'labels') return `failed to validate ${String(step)} (matching ".*"): `;
    return `property "${String(step)}" validation failed: `;
  });
  return steps.join('');
}

function problem(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `wrong type: expected ${TYPE_NAMES[issue.expected] ?? issue.expected}, got ${luaType(issue.input)}`;
    case 'too_small':
      return outOfRange(issue.input, 'least', issue.minimum);
    case 'too_big':
      return outOfRange(issue.input, 'most', issue.maximum);
    case 'invalid_format':
      // The real message quotes the value too, which is one way for a secret to end up in an error.
      return `failed to match pattern "${issue.pattern?.slice(1, -1) ?? ''}" with "${String(issue.input)}"`;
    case 'unrecognized_keys':
      return `additional properties forbidden, found ${issue.keys[0] ?? ''}`;
    case 'invalid_value':
      return 'matches none of the enum values';
    case 'invalid_union':
      return NONE_OF_ANY;
    default:
      return issue.message;
  }
}

// Nearly every number in APISIX's schemas is an integer, and zod reports a string in either as "not a number".
const TYPE_NAMES: Record<string, string> = { int: 'integer', number: 'integer', record: 'object' };

function luaType(value: unknown): string {
  if (value === null) return 'userdata';
  return typeof value === 'object' ? 'table' : typeof value;
}

function outOfRange(value: unknown, side: 'least' | 'most', limit: number | bigint): string {
  const bound = `at ${side} ${String(limit)}`;
  if (typeof value === 'string') {
    return `string too ${side === 'least' ? 'short' : 'long'}, expected ${bound}, got ${value.length}`;
  }
  return Array.isArray(value) ? `expect array to have ${bound} items` : `expected ${String(value)} to be ${bound}`;
}
