import type { Json, JsonObject } from '../../../../../../util/json.js';
import { accepted } from '../../../../../../util/parsed.js';
import { escapeRegExp } from '../../../../gateway/rules/uris.js';
import { cookieName, count, headerName, pattern, type Values } from './values.js';

/** Which requests a canary gets. The first choice whose condition holds decides, and then the weight. */
export interface Canary {
  choices: { condition: Json[]; isCanary: boolean }[];
  weight: number;
  total: number;
}

export function readCanary(values: Values): Canary {
  const header = values.read('canary-by-header', headerName);
  const cookie = values.read('canary-by-cookie', cookieName);
  // ingress-nginx takes a smaller total for 100.
  const total = Math.max(values.read('canary-weight-total', count) ?? 0, 100);
  return {
    choices: [
      ...(header ? byHeader(values, `http_${header.toLowerCase().replaceAll('-', '_')}`) : []),
      ...(cookie ? alwaysOrNever(`cookie_${cookie}`) : []),
    ],
    weight: Math.min(values.read('canary-weight', count) ?? 0, total),
    total,
  };
}

function byHeader(values: Values, variable: string): Canary['choices'] {
  if (!values.text('canary-by-header-value') && !values.text('canary-by-header-pattern'))
    return alwaysOrNever(variable);
  // A value is compared as a pattern too, because APISIX would look up a plain one that begins with `$ENV://`.
  const wanted =
    values.read('canary-by-header-value', (text) => accepted(`^${escapeRegExp(text)}$`)) ??
    values.read('canary-by-header-pattern', pattern);
  return wanted === undefined ? [] : [{ condition: [variable, '~~', wanted], isCanary: true }];
}

function alwaysOrNever(variable: string): Canary['choices'] {
  return [
    { condition: [variable, '==', 'always'], isCanary: true },
    { condition: [variable, '==', 'never'], isCanary: false },
  ];
}

/** The settings of `traffic-split`, in which an entry without an upstream means the main backend. */
export function trafficSplit({ choices, weight, total }: Canary, upstream: string): JsonObject | undefined {
  const split = (toCanary: number, toMain: number): JsonObject[] => [
    ...(toCanary > 0 ? [{ upstream_id: upstream, weight: toCanary }] : []),
    ...(toMain > 0 ? [{ weight: toMain }] : []),
  ];
  const rules: JsonObject[] = choices.map(({ condition, isCanary }) => ({
    match: [{ vars: [condition] }],
    weighted_upstreams: split(Number(isCanary), Number(!isCanary)),
  }));
  if (weight > 0) rules.push({ weighted_upstreams: split(weight, total - weight) });
  return rules.length > 0 ? { rules } : undefined;
}
