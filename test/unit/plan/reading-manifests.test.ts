import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

import { readSourceFiles } from '../../../engine/clients/manifests/files.js';
import { Fault } from '../../../engine/rules/fault.js';
import { LIMITS } from '../../../engine/rules/manifests/limits.js';
import { parseManifests } from '../../../engine/rules/manifests/parse.js';
import { temporaryFolder } from '../../support/temporary-folder.js';

const parse = (...files: (string | Buffer)[]) =>
  parseManifests(files.map((file) => ({ name: 'app.yaml', bytes: Buffer.from(file) })));
const bodies = (file: string | Buffer) => parse(file).map(({ body }) => body);

function errorOf(...files: (string | Buffer)[]) {
  try {
    parse(...files);
  } catch (error) {
    if (error instanceof Fault) return error.message;
    throw error;
  }
  return 'no error';
}

const HEAD = 'apiVersion: v1\nkind: Secret\n';
const object = (name: string) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, note: 'café\n' });
const yaml = (name: string) => `${HEAD}metadata:\n  name: ${name}\nnote: |\n  café\n`;
const [A, B] = [object('a'), object('b')];
const BOTH = `${yaml('a')}---\n${yaml('b')}`;
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

describe('the same two objects are read from', () => {
  test.for(
    Object.entries({
      'plain documents': BOTH,
      'empty documents and comments': `# a\n---\n---\n# Source: x\n${yaml('a')}--- # b\n${yaml('b')}...\n---\nnull\n---\n`,
      'CRLF line ends': BOTH.replaceAll('\n', '\r\n'),
      'a byte order mark': `\ufeff${BOTH}`,
      'files with marks, joined by cat': `\ufeff${yaml('a')}\ufeff---\n${yaml('b')}`,
      "PowerShell's UTF-16": utf16(`\ufeff${BOTH.replaceAll('\n', '\r\n')}`),
      'big-endian UTF-16': utf16(`\ufeff${BOTH}`).swap16(),
      'a YAML directive': `%YAML 1.1\n---\n${BOTH}`,
      'a List in JSON, indented with tabs': JSON.stringify(
        { apiVersion: 'v1', kind: 'List', items: [A, B] },
        null,
        '\t',
      ),
      'JSON objects between separators': `${JSON.stringify(A)}\n---\n${JSON.stringify(B)}`,
      'a typed list whose items have no type': JSON.stringify({
        apiVersion: 'v1',
        kind: 'SecretList',
        items: [A, B].map(({ apiVersion, kind, ...rest }) => rest),
      }),
      'anchors and merges': `apiVersion: v1\nkind: List\nitems:\n- &a ${JSON.stringify(A)}\n- {<<: *a, metadata: {name: b}}`,
    }),
  )('%s', ([, file]) => expect(bodies(file)).toEqual([A, B]));
});

test('any JSON value comes back unchanged, as JSON and as YAML', () => {
  fc.assert(
    fc.property(fc.json(), (json) => {
      const text = `{"apiVersion": "v1", "kind": "Any", "value": ${json}}`;
      for (const file of [text, `---\n${text}`])
        expect(JSON.stringify(bodies(file))).toBe(JSON.stringify([JSON.parse(text)]));
    }),
  );
});

test('a bracketed or quoted value may go on without indentation, as kubectl lets it', () => {
  const file = `${HEAD}a:\n  script: |\n    "[\n  args: [\n  "x\n y",\n  {b: 1}\n]\n  text: 'it''s\n  two'\nb: "c\\"\nd"\n`;
  expect(bodies(file)).toMatchObject([{ a: { script: '"[\n', args: ['x y', { b: 1 }], text: "it's two" }, b: 'c" d' }]);
});

test('a key named __proto__ is an ordinary key', () => {
  expect(JSON.stringify(bodies(`${HEAD}data: {__proto__: {a: 1}}`)[0]?.data)).toBe('{"__proto__":{"a":1}}');
});

describe('an error names the file, the line and the document', () => {
  test.for([
    [`${BOTH}---\nkind: Secret`, 'app.yaml:15: document 3: apiVersion: is required'],
    ['apiVersion: v1\nkind: List\nitems: [{apiVersion: v1}]', 'app.yaml:1: document 1, items[0]: kind: is required'],
    ['- a\n- b', 'app.yaml:1: document 1: this is not a Kubernetes object: separate objects with ---'],
    [`${BOTH}data:\n\ta: b`, 'app.yaml:15: document 2: invalid YAML or JSON at column 1: tab characters must not'],
    ['{\n"apiVersion": "v1"\n"kind": "Secret"}', /^app.yaml:\d: document 1: invalid YAML or JSON/],
    [`${HEAD}metadata:\n  name: {{ .Release.Name }}`, 'app.yaml:1: document 1: metadata.name: a key is not text'],
    [`${HEAD}a: &a [*a]`, 'app.yaml:1: document 1: a[0][0]: it nests deeper'],
    [
      `${HEAD}a: &a 1\n---\n${HEAD}b: *a`,
      'app.yaml:7: document 2: invalid YAML or JSON at column 6: a tag or an alias',
    ],
    [`${HEAD}a: .inf`, 'app.yaml:1: document 1: a: JSON has no such number'],
    ['apiVersion: v1\nkind: List.', 'app.yaml:1: document 1: kind: is not a valid name'],
    [BOTH.replace(': ', ':\u00a0'), 'app.yaml:2: document 1: invalid YAML or JSON at column 5: there is a no-break'],
    [`\`\`\`yaml\n${BOTH}`, 'there is a Markdown fence'],
    [`// ours\n${JSON.stringify(A, null, 2)}`, 'JSON has no comments'],
    [`${HEAD}a: "open\nb: "closed"\n`, 'app.yaml:5: document 1: invalid YAML or JSON'],
    [`${JSON.stringify(A)}\n${JSON.stringify(B)}`, 'separate JSON objects with a line of ---'],
    [utf16(BOTH), 'app.yaml:1: this is not UTF-8'],
    [Buffer.from(BOTH, 'latin1'), 'app.yaml:6: this is not UTF-8'],
  ] as const)('$1', ([file, expected]) => expect(errorOf(file)).toMatch(expected));
});

test.for([
  '"hunter2',
  '"\\qhunter2"',
  '*hunter2',
  '!hunter2',
  '!hunter2! a',
  'hunter2: x',
  '@hunter2',
  '|hunter2',
  '"a" hunter2',
  '{a:hunter2: .nan}',
])('the error for the value %s does not quote it', (value) => {
  const message = errorOf(`${HEAD}stringData:\n  password: ${value}\n`);
  expect(message).toMatch(/^app.yaml:\d/);
  expect(message).not.toContain('hunter2');
});

describe('limits', () => {
  const nested = (levels: number) => '['.repeat(levels) + ']'.repeat(levels);

  test('nesting is allowed up to the limit, and refused far beyond it', () => {
    for (const wrap of [(value) => `${HEAD}a: ${value}`, (value) => `{"apiVersion":"v1","kind":"A","a":${value}}`]) {
      expect(parse(wrap(nested(LIMITS.depth - 1)))).toHaveLength(1);
      expect(errorOf(wrap(nested(1_000_000)))).toContain('deeper than the limit of 200 levels');
    }
    expect(errorOf(`${HEAD}a:\n${'- '.repeat(100_000)}`)).toContain('deeper than the limit');
  });

  test('aliases cannot nest past it either', () => {
    const chain = Array.from({ length: 300 }, (_, index) => `k${index + 1}: &a${index + 1} [*a${index}]`);
    expect(errorOf(`${HEAD}k0: &a0 []\n${chain.join('\n')}`)).toContain('deeper than the limit');
  });

  test('aliases of aliases are refused without being expanded', () => {
    const level = (index: number) => `k${index + 1}: &a${index + 1} [${`*a${index},`.repeat(9)}]`;
    const file = `${HEAD}k0: &a0 x\n${Array.from({ length: 30 }, (_, index) => level(index)).join('\n')}`;
    expect(errorOf(file)).toContain('aliases expand past the limit of 16 MiB');
  });

  test('thousands of plain aliases are fine, and all files share the allowance', () => {
    const file = `${HEAD}a: &a ${'x'.repeat(2000)}\nb: [${'*a,'.repeat(5000)}]`;
    expect(parse(file)).toHaveLength(1);
    expect(errorOf(file, file)).toContain('aliases expand past the limit');
  });

  test('a file past the size limit is refused', async () => {
    const file = join(temporaryFolder(), 'huge.yaml');
    writeFileSync(file, '');
    truncateSync(file, LIMITS.bytes + 1);
    await expect(readSourceFiles([file])).rejects.toThrow('huge.yaml: the manifests exceed the limit of 64 MiB');
  });
});

test('a directory gives its manifests in order, and its subdirectories only when asked', async () => {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'b', 'empty'), { recursive: true });
  for (const name of ['c.json', 'a.yml', 'README.md', 'b/d.yaml']) writeFileSync(join(folder, name), '');
  const names = async (recursive) =>
    (await readSourceFiles([folder], { recursive })).map(({ name }) => relative(folder, name));

  expect(await names(false)).toEqual(['a.yml', 'c.json']);
  expect(await names(true)).toEqual(['a.yml', 'b/d.yaml', 'c.json']);
  await expect(readSourceFiles([join(folder, 'b', 'empty')])).rejects.toThrow('no .yaml, .yml or .json file here');
  await expect(readSourceFiles([join(folder, 'typo.yaml')])).rejects.toThrow('typo.yaml: no such file or directory');
});
