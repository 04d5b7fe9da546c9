import { createCipheriv, createDecipheriv } from 'node:crypto';
import type { Entry } from './etcd.js';
import type { Reply } from './messages.js';
import { asBody, idOf, isBody, oneOrMany, type Body, type Kind } from './objects.js';
import { search } from '../../controllers/ingress/gateway/rules/routing/pcre.js';
import type { Behaviour } from './version.js';

/** The keyring of APISIX's default configuration, which is public. It serves as both key and initial vector. */
const DEFAULT_KEYRING = 'qeddd145sfvddff3';

const SECRET_PLUGIN_FIELDS = [
  ['csrf', 'key'],
  ['key-auth', 'key'],
  ['basic-auth', 'password'],
  ['jwt-auth', 'secret'],
  ['hmac-auth', 'secret_key'],
] as const;

const SECRET_METADATA_FIELDS = new Map([['azure-functions', ['master_apikey']]]);

/** An object as the reply to a write shows it: secrets are encrypted. */
export function asWritten(kind: Kind, value: Body): Body {
  if (kind === 'ssls') return { ...value, key: encrypt(String(value.key)) };
  if (kind === 'upstreams') return encryptAt(value, ['tls', 'client_key']);
  if (kind === 'plugin_metadata') return encryptAt(value, SECRET_METADATA_FIELDS.get(idOf(value)) ?? []);
  return SECRET_PLUGIN_FIELDS.reduce((shown, path) => encryptAt(shown, ['plugins', ...path]), value);
}

/** An entry as a read shows it: plugins' secrets are in the clear, and private keys are encrypted or left out. */
export function asRead(kind: Kind, entry: Entry): Entry {
  if (kind === 'upstreams') return { ...entry, value: asWritten(kind, entry.value) };
  if (kind !== 'ssls') return entry;
  const { key, keys, ...value } = entry.value;
  return { ...entry, value };
}

/** The gateway takes back an upstream as a read showed it, with its private key encrypted. */
export function withClearKey(upstream: Body): Body {
  const tls = asBody(upstream.tls);
  if (typeof tls.client_key !== 'string' || tls.client_key.startsWith('---')) return upstream;
  return { ...upstream, tls: { ...tls, client_key: decrypt(tls.client_key) } };
}

/** A list decrypts only what is under `plugins`. */
function asListed(kind: Kind, entry: Entry, { listsKeys }: Behaviour): Entry {
  const isEncrypted = kind === 'plugin_metadata' || (kind === 'ssls' && listsKeys);
  return isEncrypted ? { ...entry, value: asWritten(kind, entry.value) } : asRead(kind, entry);
}

/** Takes entries in the order of creation, which only a paged list keeps. */
export function listReply(kind: Kind, entries: Entry[], query: URLSearchParams, behaviour: Behaviour): Reply {
  const matching = entries.filter(({ value }) => passesFilters(value, query));
  const reply = (list: Entry[]) => ({
    status: 200,
    body: { list: list.map((entry) => asListed(kind, entry, behaviour)), total: matching.length },
  });
  if (!query.has('page') || !query.has('page_size')) return reply(matching.sort((a, b) => (a.key < b.key ? -1 : 1)));
  const size = Number(query.get('page_size'));
  if (!(size >= 10 && size <= 500)) return { status: 400, body: 'page_size must be between 10 and 500' };
  const start = (Math.max(Number(query.get('page')) || 1, 1) - 1) * size;
  return reply(matching.slice(start, start + size));
}

function passesFilters(value: Body, query: URLSearchParams): boolean {
  const label = query.get('label');
  const matches = (field: string) => {
    const pattern = query.get(field);
    // Lua hands a missing name to the pattern as the text `nil`.
    const texts = oneOrMany({ name: 'nil', ...value }, field);
    return pattern === null || texts.some((held) => search(pattern, held).match !== undefined);
  };
  const references = new URLSearchParams(query.get('filter') ?? '');
  return (
    (label === null || Object.hasOwn(asBody(value.labels), label)) &&
    ['name', 'uri'].every(matches) &&
    ['service_id', 'upstream_id'].every((field) => !references.has(field) || references.get(field) === value[field])
  );
}

function encryptAt(body: Body, [field = '', ...rest]: string[]): Body {
  const value = body[field];
  if (rest.length > 0) return isBody(value) ? { ...body, [field]: encryptAt(value, rest) } : body;
  return typeof value === 'string' ? { ...body, [field]: encrypt(value) } : body;
}

function encrypt(secret: string): string {
  const cipher = createCipheriv('aes-128-cbc', DEFAULT_KEYRING, DEFAULT_KEYRING);
  return Buffer.concat([cipher.update(secret), cipher.final()]).toString('base64');
}

/** Text that is not the gateway's own ciphertext is left for validation to refuse. */
function decrypt(text: string): string {
  const decipher = createDecipheriv('aes-128-cbc', DEFAULT_KEYRING, DEFAULT_KEYRING);
  try {
    return Buffer.concat([decipher.update(text, 'base64'), decipher.final()]).toString();
  } catch {
    return text;
  }
}
