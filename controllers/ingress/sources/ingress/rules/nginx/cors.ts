import { compact, type JsonObject } from '../../../../../../util/json.js';
import { escapeRegExp } from '../../../../gateway/rules/uris.js';
import { count, flag, listOf, matching, type Values } from './values.js';

const DEFAULT_METHODS = 'GET, PUT, POST, DELETE, PATCH, OPTIONS';
const DEFAULT_HEADERS =
  'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization';
const DEFAULT_MAX_AGE = 1_728_000;

const origin = matching(/^(?:[a-z]+:\/\/(?:\*\.)?[\w.-]+(?::\d+)?|\*|null)$/, 'an origin such as https://example.com');
const names = matching(/^[\w-][\w\s,-]*$/, 'a list of names');
const namesOrAll = matching(/^(?:\*|[\w-][\w\s,*-]*)$/, 'a list of names');

/** The settings of the `cors` plugin. */
export function readCors(values: Values): JsonObject | undefined {
  if (values.read('enable-cors', flag) !== true) return undefined;
  values.approximate('enable-cors', `OPTIONS ${values.url} gets 200, not 204`);
  const origins = values.read('cors-allow-origin', listOf(origin)) ?? ['*'];
  const isOpen = origins.includes('*');
  // Browsers refuse credentials for the origin `*`. To echo each origin would grant them to every site.
  const hasCredentials = values.read('cors-allow-credentials', flag) !== false && !isOpen;
  const oneLine = (text: string | undefined) => text?.replace(/\s+/g, ' ');
  const exposed = oneLine(values.read('cors-expose-headers', namesOrAll));
  const patterns = origins.map((each) => escapeRegExp(each).replace('\\*', '[a-z0-9-]+'));

  return compact({
    // The patterns decide. Any origin other than `*` is needed beside them, and makes responses vary by origin.
    allow_origins: isOpen ? '*' : 'null',
    allow_origins_by_regex: isOpen ? undefined : [`(?i)^(?:${patterns.join('|')})$`],
    allow_methods: oneLine(values.read('cors-allow-methods', names)) ?? DEFAULT_METHODS,
    allow_headers: oneLine(values.read('cors-allow-headers', names)) ?? DEFAULT_HEADERS,
    // The plugin refuses a lone `*` beside credentials, and a browser would give it no meaning there.
    expose_headers: hasCredentials && exposed === '*' ? undefined : exposed,
    allow_credential: hasCredentials,
    max_age: values.read('cors-max-age', count) ?? DEFAULT_MAX_AGE,
  });
}
