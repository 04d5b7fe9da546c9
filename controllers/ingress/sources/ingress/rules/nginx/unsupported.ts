import { distinct } from '../../../../../../util/collections.js';
import { closest } from '../../../../../../util/suggest.js';
import { quote } from '../../../../../../util/text.js';
import { ANNOTATION_PREFIX } from '../translate/annotations.js';
import { nginxNameOf } from '../translate/nginx-protections.js';
import { blocks, differs, ignored } from './findings.js';
import { NGINX_ANNOTATIONS, NGINX_PREFIX } from './table.js';
import { bytes, type Values } from './values.js';

const OFF = /^(?:false|f|off|0|)$/i;

/** These names are protections although the table lacks them, as in a fork or an older release. */
const LIKE_A_PROTECTION = /^(?:auth-|global-rate-limit)|-(?:snippet|source-range)$/;

const KEEPS_OUT = /^(?:auth|limit)-|-(?:snippet|source-range)$/;

/** Each suggestion costs a comparison with every known name. */
const MOST_UNKNOWN = 10;

/** APISIX takes a response header of this size as it is configured by default. */
const HEADER_BUFFER_BYTES = 4096;

/** Reports the annotations that cannot be honoured whatever they hold, and those that ingress-nginx lacks too. */
export function reportUnsupported(values: Values): void {
  const annotations = values.ingress.metadata.annotations ?? {};
  let unknown = 0;
  for (const [key, written] of Object.entries(annotations)) {
    const [name, text] = [nginxNameOf(key), written.trim()];
    if (name === undefined) continue;
    const known = NGINX_ANNOTATIONS.get(name);
    if (!key.startsWith(NGINX_PREFIX)) {
      // Charts set the first prefix for other controllers. A cluster may have run ingress-nginx with it, though.
      if (!known?.protects || !KEEPS_OUT.test(name) || OFF.test(text) || NGINX_PREFIX + name in annotations) continue;
      const message = `annotation ${key} asks for a protection, and has a prefix that is not read`;
      values.report(blocks({ annotation: name, message, fix: `Rename it to ${NGINX_PREFIX}${name}.` }));
    } else if (!known) {
      if (!OFF.test(text)) reportUnknown(values, name, ++unknown <= MOST_UNKNOWN);
    } else if (name === 'proxy-buffer-size') {
      reportBufferSize(values, text);
    } else if (known.support === 'impossible' && asksForSomething(name, text, values)) {
      const otherwise = known.protects ? ', and then remove the annotation' : ', or remove the annotation';
      const instead = (name.endsWith('-snippet') ? pluginsFor(text) : undefined) ?? known.instead ?? '';
      values.refuse(name, `cannot be honoured. ${known.note ?? ''}`, `${instead}${otherwise}.`);
    }
  }
}

/** The directives that snippets most often hold, each with the plugin that can replace it. */
const DIRECTIVES: [directive: RegExp, instead: string][] = [
  [/^proxy_set_header$/, 'proxy-rewrite'],
  [/^(?:more_(?:set|clear)_headers|add_header|proxy_hide_header|sub_filter)$/, 'response-rewrite'],
  [/^(?:allow|deny)$/, 'ip-restriction'],
  [/^(?:return|rewrite)$/, 'redirect'],
  [/^proxy_cache$/, 'proxy-cache'],
  [/^gzip$/, 'gzip'],
];

/** It names only directives, since their arguments may hold a credential. */
function pluginsFor(snippet: string): string | undefined {
  const used = distinct(snippet.split(/[;{}\n]/).map((statement) => statement.trim().split(/\s/, 1).join()));
  const pairs = DIRECTIVES.flatMap(([directive, plugin]) =>
    used.filter((each) => directive.test(each)).map((each) => `${plugin} for ${each}`),
  );
  if (pairs.length === 0) return undefined;
  return `Use APISIX's plugins through ${ANNOTATION_PREFIX}plugin-config-name (${pairs.join(', ')})`;
}

/** The size matters only to large response headers, and the gateway may be set to it already, so this is a notice. */
function reportBufferSize(values: Values, text: string): void {
  const size = bytes(text);
  if (!size.ok || size.value <= HEADER_BUFFER_BYTES) return;
  values.report(
    differs({
      annotation: 'proxy-buffer-size',
      message: `annotation ${NGINX_PREFIX}proxy-buffer-size cannot be honoured. APISIX has one buffer size for all routes`,
      fix: "Set proxy_buffer_size in nginx_config.http_configuration_snippet of APISIX's config.yaml.",
      example: `GET ${values.url} gets 502 if the response's headers exceed the gateway's buffer, by default 4k`,
    }),
  );
}

function asksForSomething(name: string, text: string, values: Values): boolean {
  switch (name) {
    case 'affinity-canary-behavior':
      return text !== 'legacy';
    case 'mirror-request-body':
      return text === 'off';
    case 'enable-global-auth':
      return !OFF.test(text) && values.text('auth-url') === undefined;
    default:
      return !OFF.test(text);
  }
}

/** A misspelt protection blocks, as it does among the APISIX annotations. Only so many names are looked into. */
function reportUnknown(values: Values, name: string, isLookedInto: boolean): void {
  const nearest = isLookedInto ? closest(name, NGINX_ANNOTATIONS.keys()) : undefined;
  const isProtection = LIKE_A_PROTECTION.test(name) || NGINX_ANNOTATIONS.get(nearest ?? '')?.protects !== undefined;
  if (!isLookedInto && (!isProtection || values.hasOwnBlock)) return;
  const details = {
    annotation: name,
    message: `annotation ${quote(NGINX_PREFIX + name)} is not one of ingress-nginx's`,
    fix: nearest ? `Rename it to ${NGINX_PREFIX}${nearest}, or remove it.` : 'Correct its name, or remove it.',
  };
  values.report(
    isProtection ? blocks({ ...details, reason: 'UnknownAnnotation' }) : ignored({ ...details, isSameInNginx: true }),
  );
}
