import { createCipheriv } from 'node:crypto';
import type { Entry } from './etcd.js';
import type { Reply } from './messages.js';
import { asBody, oneOrMany, type Body, type Kind } from './objects.js';
import { compilePcre } from './pcre.js';

/** The keyring of APISIX's default configuration, which is public. It serves as both key and initial vector. */
const DEFAULT_KEYRING = 'qeddd145sfvddff3';

const SECRET_PLUGIN_FIELDS = [
  ['csrf', 'key'],
  ['key-auth', 'key'],
  ['basic-auth', 'password'],
] as const;

/** An object as the reply to a write shows it: secrets are encrypted. */
export function asWritten(kind: Kind, value: Body): Body {
  if (kind === 'ssls') return { ...value, key: encrypt(String(value.key)) };
  let shown = value;
  for (const [name, field] of SECRET_PLUGIN_FIELDS) {
    const config = asBody(asBody(shown.plugins)[name]);
    const secret = config[field];
    if (typeof secret !== 'string') continue;
    shown = { ...shown, plugins: { ...asBody(shown.plugins), [name]: { ...config, [field]: encrypt(secret) } } };
  }
  return shown;
}

/** An entry as a read shows it: plugins' secrets are in the clear, and private keys are left out. */
export function asRead(kind: Kind, entry: Entry): Entry {
  if (kind !== 'ssls') return entry;
  const { key, keys, ...value } = entry.value;
  return { ...entry, value };
}

/** Takes entries in the order of creation, which only a paged list keeps. */
export function listReply(kind: Kind, entries: Entry[], query: URLSearchParams): Reply {
  const matching = entries.filter(({ value }) => passesFilters(value, query));
  const reply = (list: Entry[]) => ({
    status: 200,
    body: { list: list.map((entry) => asRead(kind, entry)), total: matching.length },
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
    return pattern === null || oneOrMany(value, field).some((held) => compilePcre(pattern)?.test(held));
  };
  const references = new URLSearchParams(query.get('filter') ?? '');
  return (
    (label === null || Object.hasOwn(asBody(value.labels), label)) &&
    ['name', 'uri'].every(matches) &&
    ['service_id', 'upstream_id'].every((field) => !references.has(field) || references.get(field) === value[field])
  );
}

function encrypt(secret: string): string {
  const cipher = createCipheriv('aes-128-cbc', DEFAULT_KEYRING, DEFAULT_KEYRING);
  return Buffer.concat([cipher.update(secret), cipher.final()]).toString('base64');
}
