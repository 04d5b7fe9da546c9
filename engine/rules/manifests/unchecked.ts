import { isObject, type Json, type JsonObject } from '../json.js';

// For a manifest that has not been checked yet: a value of the wrong type reads as empty, and the check reports it.

export function objectOr(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

export function listOr(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function textEntries(map: unknown): [string, string][] {
  return Object.entries(isObject(map) ? map : {}).flatMap(([key, value]): [string, string][] =>
    typeof value === 'string' ? [[key, value]] : [],
  );
}
