import { accepted, type Parsed, refused } from '../../../../../../util/parsed.js';
import { quote } from '../../../../../../util/text.js';
import { isAddressRange } from '../../../shared/rules/address-range.js';
import { itemsOf } from '../../../shared/rules/consent.js';
import { isMalformed } from '../../../shared/rules/pattern.js';
import type { DialectFinding } from '../dialect.js';
import type { Ingress } from '../resources.js';
import { blocks, differs, ignored, isBlocking } from './findings.js';
import { NGINX_ANNOTATIONS, NGINX_PREFIX, type NginxName } from './table.js';

export type Parser<T> = (text: string) => Parsed<T>;

/** An empty value counts as absent. */
export function valueOf({ metadata }: Ingress, name: NginxName): string | undefined {
  const text = metadata.annotations?.[NGINX_PREFIX + name]?.trim();
  return text === '' ? undefined : text;
}

export function isOn(ingress: Ingress, name: NginxName): boolean {
  return /^(?:true|t|1)$/i.test(valueOf(ingress, name) ?? '');
}

/** Reads one Ingress's annotations, and collects the findings about them. */
export class Values {
  readonly #findings = new Map<string, DialectFinding>();
  #hasOwnBlock = false;
  #hostBlock: string | undefined;

  constructor(readonly ingress: Ingress) {}

  get findings(): DialectFinding[] {
    return [...this.#findings.values()];
  }

  /** Whether all of its paths are blocked, and not only those on some host. */
  get hasOwnBlock(): boolean {
    return this.#hasOwnBlock;
  }

  /** The annotation, if any, that protects whole hosts and cannot be honoured. */
  get hostBlock(): string | undefined {
    return this.#hostBlock;
  }

  /** A URL that the Ingress serves, for the examples in findings. */
  get url(): string {
    const { rules, tls } = this.ingress.spec ?? {};
    const [host = 'example.com', path = '/'] = [rules?.[0]?.host, rules?.[0]?.http?.paths?.[0]?.path];
    const start = /^\/[\w./~-]{0,100}/.exec(path)?.[0].replace(/\.$/, '') ?? '/';
    return `${tls?.length ? 'https' : 'http'}://${host.replace('*', 'any')}${start}`;
  }

  text(name: NginxName): string | undefined {
    return valueOf(this.ingress, name);
  }

  /** A value that the parser refuses is reported, and then counts as absent. */
  read<T>(name: NginxName, parser: Parser<T>): T | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    const parsed = parser(text);
    if (parsed.ok) return parsed.value;
    const fix = 'Correct the annotation, or remove it.';
    this.refuse(name, `is ${quote(text)}, which ${parsed.error}`, fix, 'InvalidAnnotation');
    return undefined;
  }

  /** Reports an annotation that is not honoured. If it is a protection, that blocks the Ingress or its hosts. */
  refuse(annotation: string, cause: string, fix: string, reason = 'UnsupportedAnnotation'): void {
    const protects = NGINX_ANNOTATIONS.get(annotation)?.protects;
    const details = { annotation, message: `annotation ${NGINX_PREFIX}${annotation} ${cause}`, fix };
    this.report(protects ? blocks({ ...details, reason }) : ignored(details));
    if (protects === 'host') this.#hostBlock ??= annotation;
  }

  /** Reports that an annotation is honoured but for what its row in the table notes. */
  approximate(annotation: NginxName, example: string): void {
    const note = NGINX_ANNOTATIONS.get(annotation)?.note?.replaceAll('`', '"') ?? '';
    const message = `annotation ${NGINX_PREFIX}${annotation} differs from ingress-nginx. ${note}`;
    this.report(differs({ annotation, message, example }));
  }

  report(finding: DialectFinding): void {
    const needsExample = finding.effect === 'ignored' && !finding.isSameInNginx;
    const example = needsExample ? `GET ${this.url} is served as if this were not set` : undefined;
    this.#findings.set(finding.message, { example, ...finding });
    this.#hasOwnBlock ||= isBlocking(finding);
  }

  /** Reports what blocks only its paths on one host. */
  reportOfHost(finding: DialectFinding): void {
    this.#findings.set(finding.message, finding);
  }
}

export function matching(pattern: RegExp, expected: string): Parser<string> {
  return (text) => (pattern.test(text) ? accepted(text) : refused(`is not ${expected}`));
}

/** It accepts any letter case, and gives the choice as it is spelt here. */
export function oneOf<T extends string>(...choices: T[]): Parser<T> {
  return (text) => {
    const choice = choices.find((each) => each.toLowerCase() === text.toLowerCase());
    return choice === undefined ? refused(`is not ${choices.join(' or ')}`) : accepted(choice);
  };
}

export function listOf(parser: Parser<string>): Parser<string[]> {
  return (text) => {
    const items = itemsOf(text) ?? [];
    for (const item of items) {
      const parsed = parser(item);
      if (!parsed.ok) return refused(`holds ${quote(item)}, and that ${parsed.error}`);
    }
    return items.length > 0 ? accepted(items) : refused('lists nothing');
  };
}

/** ingress-nginx takes the booleans of Go. */
export const flag: Parser<boolean> = (text) =>
  /^(?:true|t|1|false|f|0)$/i.test(text) ? accepted(/^[t1]/i.test(text)) : refused('is not true or false');

export const count: Parser<number> = (text) =>
  /^\+?\d{1,9}$/.test(text) ? accepted(Number(text)) : refused('is not a whole number');

export const bytes: Parser<number> = (text) => {
  const [, digits, unit = ''] = /^(\d{1,13})([kmg]?)$/.exec(text.toLowerCase()) ?? [];
  // APISIX writes a number with 14 digits at most, so a larger one would never read back as it was sent.
  const size = Math.min(Number(digits) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit), 1e13);
  return digits === undefined ? refused('is not a size such as 8m') : accepted(size);
};

export const ranges = listOf((text) =>
  isAddressRange(text) ? accepted(text) : refused('is no address or CIDR range'),
);

export const headerName = matching(/^[\w-]{1,200}$/, "a header's name");

export const cookieName = matching(/^[\w.-]{1,200}$/, "a cookie's name");

/** An empty group keeps a pattern from beginning with `$ENV://`. */
export const pattern: Parser<string> = (text) =>
  isMalformed(text) ? refused('is not a regular expression') : accepted(text.startsWith('$') ? `(?:)${text}` : text);
