import { Ajv, type ValidateFunction } from 'ajv';
import addFormats from 'ajv-formats';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  asBody,
  asKind,
  asList,
  idOf,
  isCredential,
  KINDS,
  type Body,
  type Kind,
} from '../../sandbox/apisix/objects.js';
import type { LoggedRequest } from '../../sandbox/apisix/request-log.js';

/** A folder of recordings from a real APISIX: `schema.json`, `admin-api-exchanges.json` and `routing-cases.json`. */
export const contractFolder = process.env.EVENKEEL_TEST_APISIX_CONTRACT || undefined;

export function readContract(file: string) {
  if (!contractFolder) throw new Error('EVENKEEL_TEST_APISIX_CONTRACT is not set.');
  return JSON.parse(readFileSync(join(contractFolder, file), 'utf8'));
}

const ajv = new Ajv({ strict: false, unicodeRegExp: false, validateSchema: false, allErrors: true, verbose: true });
addFormats.default(ajv);
let schemas;

/** What APISIX's own schemas hold against an object. Names fields and rules, never values. */
export function schemaViolations(kind: Kind, object: Body): string[] {
  schemas ??= readContract('schema.json');
  const { modifiedIndex, ...body } = object;
  const id = idOf(body);
  const where = `${kind}/${id}`;
  if (kind === 'plugin_metadata') return violations(schemas.plugins[id]?.metadata_schema, body, where);
  if (isCredential(kind, id)) return [];
  const plugins = Object.entries(asBody(body.plugins)).flatMap(([name, config]) => {
    const plugin = (kind === 'stream_routes' ? schemas.stream_plugins : schemas.plugins)?.[name];
    const schema = (kind === 'consumers' && plugin?.consumer_schema) || plugin?.schema;
    return violations(schema, config, `${where} plugin ${name}`);
  });
  return [...violations(schemas.main[kind.replace(/s$/, '')], body, where), ...plugins];
}

/** The violations in a request that the gateway accepted. Always none without the recordings. */
export function acceptedViolations({ method, path, body, status }: LoggedRequest): string[] {
  if (!contractFolder || method !== 'PUT' || ![200, 201, 202].includes(status ?? 0)) return [];
  const [resource, ...id] = path.split('?')[0].split('/').slice(3);
  const kind = asKind(resource);
  if (kind) return schemaViolations(kind, { ...(id.length > 0 && { id: id.join('/') }), ...asBody(body) });
  return KINDS.flatMap((each) => asList(asBody(body)[each]).flatMap((item) => schemaViolations(each, asBody(item))));
}

function violations(schema: Body | undefined, value: unknown, where: string): string[] {
  if (!schema) return [];
  // Ajv keeps what it has compiled, by the schema's identity.
  const validate: ValidateFunction = ajv.compile(schema);
  if (validate(withDefaults(schema, value))) return [];
  // APISIX takes an empty object for an empty array.
  const errors = validate.errors?.filter(
    ({ params, data }) => params.type !== 'array' || JSON.stringify(data) !== '{}',
  );
  return errors?.length === 0 ? [] : [`${where}: ${ajv.errorsText(errors, { dataVar: '' })}`];
}

/** APISIX fills in defaults before it evaluates `if`, and Ajv does not. Lua writes an empty array as `{}`. */
function withDefaults(schema: Body, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || asList(value).length > 0) return value;
  const defaults = Object.entries(asBody(schema.properties))
    .map(([name, property]) => ({ name, type: asBody(property).type, value: asBody(property).default }))
    .filter(({ type, value }) => value !== undefined && (type !== 'array' || Array.isArray(value)));
  return { ...Object.fromEntries(defaults.map(({ name, value }) => [name, value])), ...value };
}
