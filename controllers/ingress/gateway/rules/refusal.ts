import { isObject, type Json } from '../../../../util/json.js';
import type { Edit } from './edit.js';
import { formMismatch } from './plugin-forms.js';

/** What can safely be said of a gateway's refusal. */
export interface Refusal {
  /** In our words, with the names of fields. */
  cause: string;
  plugin?: string;
}

export const STREAM_MODE_OFF = /^stream mode is disabled/;

const CREDENTIAL_TAKEN = 'another consumer on the gateway has the same credential';

const NO_FORM = 'it fits none of the allowed forms, or more than one';

const CAUSES: [RegExp, string][] = [
  [STREAM_MODE_OFF, 'the gateway runs without stream mode (apisix.proxy_mode)'],
  [/^duplicate \w+ of plugin/, CREDENTIAL_TAKEN],
  [/^failed to validate client_cert/, 'the CA certificate cannot be parsed'],
  [/dependent schema for "algorithm"/, 'its algorithm needs a public_key'],
  [/unknown plugin|invalid plugin name/, 'the gateway does not have this plugin enabled'],
  [/already exists in global rule/, "the plugin is already in someone else's global rule"],
  [/is still using it/, 'another object on the gateway still refers to it'],
  [/'vars' expression/, 'a condition in vars is malformed'],
  [/allow_credential/, 'allow_credential cannot be combined with *'],
  [/invalid regex|pcre/i, 'a regular expression does not compile'],
  [/failed to (?:parse|decrypt) (?:cert|key)/, 'the certificate or key cannot be parsed'],
  [/missing key|missing `upstream_host`/, 'a field that the chosen type needs is missing'],
  [/is required/, 'it is required'],
  [/wrong type/, 'it has the wrong type'],
  [/additional properties forbidden/, 'it has a field that the gateway does not know'],
  [/failed to match pattern/, 'it is not in the expected form'],
  [/matches none of the enum/, 'it is none of the allowed values'],
  [/too (?:long|large)|at most|(?:smaller|less) than/, 'it is too large'],
  [/too short|at least|greater than/, 'it is too small'],
  [/matches (?:none|both)|should match only one/, NO_FORM],
];

/**
 * A gateway's error can quote the body it was sent, secrets and all. So none of its text is passed on: the cause is
 * recognised and put in our words, and a name is repeated only if no value in the body contains it.
 */
export function readRefusal(error: string, body: Json | undefined): Refusal {
  const text = error.slice(0, 2000);
  const values = valuesOf(body);
  const plugins = isObject(body) && isObject(body.plugins) ? body.plugins : {};
  const plugin = Object.keys(plugins).find((name) =>
    [`plugin ${name} `, `[${name}]`, `'${name}'`].some((form) => text.includes(form)),
  );
  const keys = keysOf(body);
  const fields = [...text.matchAll(/property "([a-zA-Z_]\w{0,39})"/g)]
    .map(([, name = '']) => name)
    .filter((name) => keys.has(name) || !values.some((value) => value.includes(name)));
  const cause = CAUSES.find(([pattern]) => pattern.test(text))?.[1] ?? "it is invalid (the gateway's log says why)";
  if (fields.length > 0) return { plugin, cause: `field ${fields.slice(0, 5).join('.')}: ${cause}` };
  const mismatch = plugin && cause === NO_FORM ? formMismatch(plugin, plugins[plugin]) : undefined;
  return { plugin, cause: mismatch ?? cause };
}

/**
 * Whether a refused credential may be one that another of these edits gives up, as when a consumer is renamed. The
 * gateway compares with the consumers that it has already loaded, so it may accept the same write a moment later.
 */
export function mayBeFreed({ edit, refusal }: { edit: Edit; refusal: Refusal }, edits: readonly Edit[]): boolean {
  const changesConsumer = (other: Edit) => other.differences.some(({ kind, held }) => kind === 'consumers' && held);
  return refusal.cause === CREDENTIAL_TAKEN && edits.some((other) => other !== edit && changesConsumer(other));
}

function valuesOf(json: Json | undefined): string[] {
  if (typeof json === 'string') return [json];
  return typeof json === 'object' && json ? Object.values(json).flatMap(valuesOf) : [];
}

function keysOf(json: Json | undefined, keys = new Set<string>()): Set<string> {
  if (isObject(json)) for (const key of Object.keys(json)) keys.add(key);
  if (typeof json === 'object' && json) for (const value of Object.values(json)) keysOf(value, keys);
  return keys;
}
