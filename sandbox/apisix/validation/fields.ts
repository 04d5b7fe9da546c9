import { z } from 'zod';
import { isAddressRange } from '../../../controllers/ingress/gateway/rules/routing/addresses.js';

export const NONE_OF_ONE = 'value should match only one schema, but matches none';
export const NONE_OF_ANY = 'object matches none of the required';

export const text = (min: number, max: number): z.ZodString => z.string().min(min).max(max);
export const between = (min: number, max: number): z.ZodNumber => z.int().min(min).max(max);

export const id = z.union([z.stringFormat('id', /^[\w.-]{1,64}$/, { abort: true }), z.int().min(1)]);
export const hostName = z.string().regex(/^(\*|\*?[\w.:[\]-]+)$/);
export const addressRange = z.string().refine(isAddressRange, NONE_OF_ANY);

/** Lua has one kind of table, so an empty array passes for an empty object. */
export function table<T extends z.ZodType>(schema: T): z.ZodType<z.output<T>> {
  return z.preprocess((value) => (Array.isArray(value) && value.length === 0 ? {} : value), schema);
}

export const anyObject = table(z.looseObject({}));

export function setOf<T extends z.ZodType>(item: T, min = 1): z.ZodArray<T> {
  return z
    .array(item)
    .min(min)
    .refine((items) => new Set(items).size === items.length, 'expected unique items');
}

export function exactlyOne(...fields: string[]): z.core.$ZodCheck<Record<string, unknown>> {
  return z.superRefine((value: Record<string, unknown>, context) => {
    const [first, second] = fields.flatMap((field, index) => (value[field] === undefined ? [] : [index + 1]));
    if (first === undefined) context.addIssue(NONE_OF_ONE);
    else if (second !== undefined) {
      context.addIssue(`value should match only one schema, but matches both schemas ${first} and ${second}`);
    }
  });
}

export function notBoth(one: string, other: string): z.core.$ZodCheck<Record<string, unknown>> {
  return z.refine((value: Record<string, unknown>) => !(one in value && other in value), {
    error: `only one of ${one} or ${other} is allowed`,
  });
}

export function notEmpty(): z.core.$ZodCheck<Record<string, unknown>> {
  return z.refine((value: Record<string, unknown>) => Object.keys(value).length > 0, {
    error: 'expect object to have at least 1 properties',
  });
}
