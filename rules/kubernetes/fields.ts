import { z } from 'zod';

// Shorthands for the optional fields of a kind's schema.

export const text = z.string().optional();

export const number = z.number().optional();

export const listOf = <T extends z.ZodType>(item: T) => z.array(item).nullish();
