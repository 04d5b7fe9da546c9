import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';

import { compileSelector, parseSelector } from '../../../engine/rules/kubernetes/selector.js';
import { RequestRefused } from '../../../sandbox/admin-client.js';
import { useSandbox } from '../../support/sandbox.js';

const sandbox = useSandbox();

const KEYS = ['tier', 'example.com/team', 'constructor'];
const VALUES = ['web', 'Web', '', 'a.b-c_d'];
const RUNS = { seed: 1, numRuns: 300 };

const mostly = (valid: string[], doubtful: string[]) =>
  fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...valid) }, { weight: 1, arbitrary: fc.constantFrom(...doubtful) });
const key = mostly(KEYS, ['-a', 'a/b/c', '/a', 'UPPER.com/a', 'a'.repeat(64), 'a'.repeat(63), 'a_b.com/c', 'é']);
const value = mostly(VALUES, ['-', 'a/b', 'a'.repeat(64), 'a'.repeat(63), 'é']);
const requirement = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.tuple(fc.constantFrom('In', 'NotIn'), fc.uniqueArray(value, { minLength: 1, maxLength: 3 })),
  },
  { weight: 4, arbitrary: fc.tuple(fc.constantFrom('Exists', 'DoesNotExist'), fc.constant([])) },
  { weight: 1, arbitrary: fc.tuple(fc.constantFrom('In', 'Exists', 'in', 'Gt'), fc.array(value, { maxLength: 1 })) },
);
const selector = fc.record({
  matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
  matchExpressions: fc.array(
    fc.tuple(key, requirement).map(([key, [operator, values]]) => ({ key, operator, values })),
    { maxLength: 2 },
  ),
});

const labelSets = fc.sample(fc.dictionary(fc.constantFrom(...KEYS), fc.constantFrom(...VALUES)), {
  ...RUNS,
  numRuns: 30,
});
let namespace: string;

beforeAll(async () => {
  namespace = await sandbox.createNamespace();
  const create = (labels, index) =>
    sandbox.cluster.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: `${index}`, labels } });
  await Promise.all(labelSets.map(create));
});

function refusedWith(status: number) {
  return (error: unknown) => {
    if (error instanceof RequestRefused && error.status === status) return 'refused';
    throw error;
  };
}

function ours(parsed: ReturnType<typeof parseSelector>) {
  return parsed.ok
    ? new Set(labelSets.flatMap((labels, index) => (parsed.value(labels) ? `${index}` : [])))
    : 'refused';
}

function theirs(labelSelector: string) {
  return sandbox.cluster
    .list('Secret', { namespace, labelSelector })
    .then((found) => new Set(found.map(({ metadata }) => metadata.name)), refusedWith(400));
}

/** The server judges a structured selector only as part of an object. */
function validate(podSelector: object) {
  const path = `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies?dryRun=All`;
  return sandbox.cluster
    .request('POST', path, { metadata: { name: 'a' }, spec: { podSelector } })
    .catch(refusedWith(422));
}

function textOf({ matchLabels, matchExpressions }) {
  const terms = matchExpressions.map(({ key, operator, values }) => {
    if (operator.endsWith('In')) return `${key} ${operator.toLowerCase()} (${values})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map((pair) => pair.join('=')), ...terms].join();
}

test('a selector in a spec is refused, or selects, as the API server would have it', async () => {
  const property = fc.asyncProperty(selector, async (selector) => {
    const expected = (await validate(selector)) === 'refused' ? 'refused' : await theirs(textOf(selector));
    expect(ours(compileSelector(selector))).toEqual(expected);
  });
  await fc.assert(property, RUNS);
});

test('a selector as text is refused, or selects, as the API server would have it', async () => {
  const term = fc.oneof(
    fc.tuple(fc.constantFrom('', '!', '! '), key),
    fc.tuple(key, mostly(['=', '==', '!=', ' = '], ['===', '=!', ' ']), value),
    fc.tuple(
      key,
      mostly([' in (', ' notin(', ' in ( '], [' In (', 'in(']),
      fc.array(value, { maxLength: 2 }),
      mostly([')'], ['', '))']),
    ),
  );
  const text = fc.tuple(fc.array(term, { maxLength: 3 }), mostly([',', ', '], [',,', ' ']));
  const property = fc.asyncProperty(
    text.map(([terms, comma]) => terms.map((parts) => parts.join('')).join(comma)),
    async (text) => void expect(ours(parseSelector(text))).toEqual(await theirs(text)),
  );
  await fc.assert(property, RUNS);
});
