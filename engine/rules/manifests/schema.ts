import { z } from 'zod';

import { isObject, type Json, type JsonObject, ownValue, sameJson } from '../../../util/json.js';
import { someOf } from '../../../util/text.js';
import { jsonSchema } from '../kubernetes/object.js';
import type { FieldError, Path } from './place.js';

/** The part of a CRD's OpenAPI schema that decides what the API server stores. */
export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  enum?: Json[];
  default?: Json;
  nullable?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  /** Built-in kinds alone have these two: kubectl merges such a list item by item. */
  'x-kubernetes-patch-strategy'?: string;
  'x-kubernetes-patch-merge-key'?: string;
}

export const schemaSchema: z.ZodType<Schema> = z.lazy(() =>
  z.object({
    type: z.string().optional(),
    properties: z.record(z.string(), schemaSchema).optional(),
    additionalProperties: z.union([z.boolean(), schemaSchema]).optional(),
    items: schemaSchema.optional(),
    required: z.array(z.string()).optional(),
    enum: z.array(jsonSchema).optional(),
    default: jsonSchema.optional(),
    nullable: z.boolean().optional(),
    'x-kubernetes-preserve-unknown-fields': z.boolean().optional(),
    'x-kubernetes-embedded-resource': z.boolean().optional(),
  }),
);

const TYPE_NAMES: Record<string, string> = {
  array: 'a list',
  boolean: 'a boolean',
  integer: 'a whole number',
  number: 'a number',
  object: 'a map',
  string: 'text',
};

export function fieldSchema(schema: Schema | undefined, key: string): Schema | undefined {
  const others = schema?.additionalProperties;
  return ownValue(schema?.properties, key) ?? (typeof others === 'object' ? others : undefined);
}

/** Drops the nulls that a schema does not allow, and then fills in its defaults, as the API server does. */
export function withDefaults(object: JsonObject, schema: Schema): JsonObject {
  const given = Object.entries(object).filter(([key, value]) => {
    const field = fieldSchema(schema, key);
    return value !== null || !field || field.nullable === true;
  });
  const defaults = Object.entries(schema.properties ?? {}).flatMap(([key, field]): [string, Json][] =>
    field.default === undefined || given.some(([name]) => name === key) ? [] : [[key, field.default]],
  );
  return Object.fromEntries(
    [...given, ...defaults].map(([key, value]) => [key, defaulted(value, fieldSchema(schema, key))]),
  );
}

function defaulted(value: Json, schema: Schema | undefined): Json {
  if (!schema) return value;
  if (Array.isArray(value)) return value.map((item) => defaulted(item, schema.items));
  return isObject(value) ? withDefaults(value, schema) : value;
}

/** Wrong types, unknown and missing fields, and values outside an enumeration. Patterns and CEL are not checked. */
export function schemaErrors(value: Json, schema: Schema | undefined, path: Path = []): FieldError[] {
  if (!schema || (value === null && schema.nullable)) return [];
  const type = typeOf(value);
  if (schema.type && schema.type !== type && !(schema.type === 'number' && type === 'integer')) {
    const hint = schema.type === 'string' && typeof value !== 'object' ? '; put it in quotes' : '';
    const [wanted, found] = [schema.type, type].map((name) => ownValue(TYPE_NAMES, name) ?? name);
    return [{ path, message: `must be ${wanted ?? ''}, but is ${found ?? ''}${hint}` }];
  }
  if (schema.enum && !schema.enum.some((choice) => sameJson(choice, value))) {
    const choices = schema.enum.map((choice) => JSON.stringify(choice));
    return [{ path, message: `must be one of ${someOf(choices, choices.length, 10)}` }];
  }
  if (Array.isArray(value)) return value.flatMap((item, index) => schemaErrors(item, schema.items, [...path, index]));
  if (!isObject(value)) return [];

  const missing = (schema.required ?? []).filter((key) => ownValue(value, key) === undefined);
  return [
    ...Object.entries(value).flatMap(([key, field]) => {
      const known = fieldSchema(schema, key);
      if (known || isOpen(schema)) return schemaErrors(field, known, [...path, key]);
      return [{ path: [...path, key], message: 'is not a known field' }];
    }),
    ...missing.map((key) => ({ path: [...path, key], message: 'is required' })),
  ];
}

function isOpen(schema: Schema): boolean {
  return (
    schema.type === undefined ||
    schema.additionalProperties === true ||
    schema['x-kubernetes-preserve-unknown-fields'] === true ||
    schema['x-kubernetes-embedded-resource'] === true
  );
}

function typeOf(value: Json): string {
  if (value === null) return 'empty';
  if (Array.isArray(value)) return 'array';
  return Number.isInteger(value) ? 'integer' : typeof value;
}
