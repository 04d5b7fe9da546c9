import { accepted, refused } from '../../../../../../util/parsed.js';
import { quote } from '../../../../../../util/text.js';
import type { Parser } from './values.js';

// APISIX expands any variable in many settings, and reads its own environment for a value that begins with `$ENV://`.
// So a tenant's `$` is never passed on. It must begin a variable that is listed here, which is then written anew.

/** The values of the variables that are known before any request, by their names. */
export type Facts = Readonly<Record<string, string>>;

export const FACTS = ['namespace', 'ingress_name', 'service_name', 'service_port'] as const;

/** The variables that describe the client's own request, with their names in APISIX. */
const OF_REQUEST = new Map([
  ['host', 'host'],
  ['http_host', 'http_host'],
  ['best_http_host', 'http_host'],
  ['scheme', 'scheme'],
  ['pass_access_scheme', 'scheme'],
  ['remote_addr', 'remote_addr'],
  ['request_method', 'request_method'],
  ['is_args', 'is_args'],
  ['args', 'args'],
  // APISIX's own `request_uri` is decoded.
  ['request_uri', 'real_request_uri'],
]);

const VARIABLE = /\$(?:\{(\w+)\}|(\d|\w*))/g;

/** Gives a variable's name in APISIX, or nothing if it may not be used. */
export type Variables = (name: string) => string | undefined;

export const factVariables: Variables = (name) => FACTS.find((fact) => fact === name);

export const requestVariables: Variables = (name) => factVariables(name) ?? OF_REQUEST.get(name);

/** Parses text into a form in which every `$` begins `${name}`, for one of these variables. */
export function template(variables: Variables): Parser<string> {
  return (text) => {
    // A backslash would hide a `$` from APISIX, and a control character could end a header.
    if (/[\\\p{Cc}]/u.test(text)) return refused('holds a backslash or a control character');
    const nameOf = (braced?: string, bare?: string) => variables(braced ?? bare ?? '');
    const unknown = [...text.matchAll(VARIABLE)].find(([, braced, bare]) => nameOf(braced, bare) === undefined);
    if (unknown) return refused(`uses ${quote(unknown[0])}, a variable that is not available here`);
    return accepted(text.replace(VARIABLE, (_, braced?: string, bare?: string) => `\${${nameOf(braced, bare) ?? ''}}`));
  };
}

/** The same for a URL, which a browser would not follow with a space in it. */
export function urlTemplate(variables: Variables): Parser<string> {
  return (text) => (/^\S{2,}$/.test(text) ? template(variables)(text) : refused('is not a URL'));
}

/** Writes the facts into a template. A fact holds no `$`, whatever the manifest that it came from. */
export function filled(text: string, facts: Facts): string {
  return text.replace(/\$\{(\w+)\}/g, (whole, name: string) =>
    Object.hasOwn(facts, name) ? (facts[name] ?? '').replace(/[^\w.-]/g, '') : whole,
  );
}

/** Makes a path safe to write into a template as it is. */
export function asUrlPath(path: string): string {
  return path.split('/').map(encodeURIComponent).join('/');
}
