import { z } from 'zod';

import { ownValue } from '../../../util/json.js';
import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';
import { isLabelKey, isLabelValue } from './names.js';
import { stringMapSchema } from './object.js';

export const labelSelectorSchema = z.looseObject({
  matchLabels: stringMapSchema.nullish(),
  matchExpressions: z
    .array(z.looseObject({ key: z.string(), operator: z.string(), values: z.array(z.string()).nullish() }))
    .nullish(),
});

export type LabelSelector = z.infer<typeof labelSelectorSchema>;

export type Labels = Readonly<Record<string, string>> | undefined;

export type Matcher = (labels: Labels) => boolean;

interface Requirement {
  key: string;
  operator: string;
  values?: string[] | null;
}

/** Compiles a selector as an object's spec holds it. The empty selector matches everything. */
export function compileSelector(selector: LabelSelector): Parsed<Matcher> {
  const equalities = Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return allOf([...equalities, ...(selector.matchExpressions ?? [])].map(compileRequirement));
}

/** Compiles a selector as `kubectl -l` takes it: `tier=web,env in (dev,test),!legacy`. */
export function parseSelector(text: string): Parsed<Matcher> {
  if (text.trim() === '') return allOf([]);
  const terms = text.split(/,(?![^()]*\))/);
  return allOf(terms.map((term) => compileTerm(term.trim())));
}

function compileTerm(term: string): Parsed<Matcher> {
  const [, negated, bareKey] = /^(!?)\s*([^\s!=(),]+)$/.exec(term) ?? [];
  if (bareKey !== undefined) return compileRequirement({ key: bareKey, operator: negated ? 'DoesNotExist' : 'Exists' });

  const [, key, sign, values] =
    /^([^\s!=(),]+)\s*(!=|==?)([^,]*)$/.exec(term) ?? /^([^\s!=(),]+)\s+(in|notin)\s*\(([^()]*)\)$/.exec(term) ?? [];
  if (key === undefined || values === undefined) {
    return refused(`${quote(term)} is not a requirement such as tier=web, tier in (web,api) or !legacy`);
  }
  return compileRequirement({
    key,
    operator: sign === '!=' || sign === 'notin' ? 'NotIn' : 'In',
    values: values.split(',').map((value) => value.trim()),
  });
}

function compileRequirement({ key, operator, values }: Requirement): Parsed<Matcher> {
  if (!isLabelKey(key)) return refused(`${quote(key)} is not a valid label key`);
  const malformed = values?.find((value) => !isLabelValue(value));
  if (malformed !== undefined) return refused(`${quote(malformed)} is not a valid label value`);

  const listed = new Set<string | undefined>(values);
  switch (operator) {
    case 'In':
    case 'NotIn':
      if (listed.size === 0) return refused(`operator ${operator} on ${quote(key)} needs at least one value`);
      return accepted((labels) => listed.has(ownValue(labels, key)) === (operator === 'In'));
    case 'Exists':
    case 'DoesNotExist':
      if (listed.size > 0) return refused(`operator ${operator} on ${quote(key)} takes no values`);
      return accepted((labels) => (ownValue(labels, key) !== undefined) === (operator === 'Exists'));
    default:
      return refused(`${quote(operator)} is not one of the operators In, NotIn, Exists and DoesNotExist`);
  }
}

function allOf(requirements: Parsed<Matcher>[]): Parsed<Matcher> {
  const matchers: Matcher[] = [];
  for (const requirement of requirements) {
    if (!requirement.ok) return requirement;
    matchers.push(requirement.value);
  }
  return accepted((labels) => matchers.every((matches) => matches(labels)));
}
