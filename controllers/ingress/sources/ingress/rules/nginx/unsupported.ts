import { closest } from '../../../../../../engine/rules/suggest.js';
import { quote } from '../../../../../../engine/rules/text.js';
import { nginxNameOf } from '../translate/nginx-protections.js';
import { blocks, ignored } from './findings.js';
import { NGINX_ANNOTATIONS, NGINX_PREFIX } from './table.js';
import { bytes, type Values } from './values.js';

const OFF = /^(?:false|f|off|0|)$/i;

/** These names are protections although the table lacks them, as in a fork or an older release. */
const LIKE_A_PROTECTION = /^(?:auth-|global-rate-limit)|-(?:snippet|source-range)$/;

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
      // A cluster may have run ingress-nginx with its first prefix, and then relies on this protection.
      if (!known?.protects || OFF.test(text) || name === 'ssl-redirect' || NGINX_PREFIX + name in annotations) continue;
      const message = `annotation ${key} asks for a protection, and has a prefix that is not read`;
      values.report(blocks({ annotation: name, message, fix: `Rename it to ${NGINX_PREFIX}${name}.` }));
    } else if (!known) {
      if (!OFF.test(text)) reportUnknown(values, name, ++unknown <= MOST_UNKNOWN);
    } else if (known.support === 'impossible' && asksForSomething(name, text, values)) {
      const otherwise = known.protects ? ', and then remove the annotation' : ', or remove the annotation';
      values.refuse(name, `cannot be honoured. ${known.note ?? ''}`, `${known.instead ?? ''}${otherwise}.`);
    }
  }
}

function asksForSomething(name: string, text: string, values: Values): boolean {
  switch (name) {
    case 'proxy-buffer-size': {
      const size = bytes(text);
      return size.ok && size.value > HEADER_BUFFER_BYTES;
    }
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
