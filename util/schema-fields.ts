import { z } from 'zod';

// Shorthands for the optional fields of a kind's schema.

export const text = z.string().optional();

export const number = z.number().optional();

export function listOf<T extends z.ZodType>(item: T): z.ZodOptional<z.ZodNullable<z.ZodArray<T>>> {
  return z.array(item).nullish();
}
