import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

import { expect, test } from 'vitest';

import { NGINX_ANNOTATIONS, SUPPORTS } from '../../../../controllers/ingress/sources/ingress/rules/nginx/table.js';
import { groupBy } from '../../../../util/collections.js';

const PAGE = fileURLToPath(new URL('../../../../docs/ingress-nginx.md', import.meta.url));
const DIALECT = new URL('../../../../controllers/ingress/sources/ingress/rules/nginx/', import.meta.url);
const GENERATED = /(?<=<!-- The table is generated.*\n)[^]*(?=<!-- End of the generated table)/;
const EMPHASIS = { none: ['', ''], ingress: ['**', '**'], host: ['**_', '_**'] };

const withSupport = (support: string) => [...NGINX_ANNOTATIONS].filter(([, each]) => each.support === support);

function table(): string {
  const counts = SUPPORTS.map((support) => `${withSupport(support).length} ${support}`);
  const rows = SUPPORTS.flatMap((support) =>
    [...groupBy(withSupport(support), ([, { note = '' }]) => note)].map(([note, group]) => {
      const names = group.map(([name, { protects = 'none' }]) => EMPHASIS[protects].join(`\`${name}\``));
      return `|${support}|${names.join(', ')}|${note}|`;
    }),
  );
  const summary = `Of the ${NGINX_ANNOTATIONS.size} that ingress-nginx documents: ${counts.join(', ')}.`;
  return ['', summary, '', '<!-- prettier-ignore -->', '|Support|Names|Note|', '|-|-|-|', ...rows, '', ''].join('\n');
}

test("the manual's table is the one in the code", async () => {
  await expect(readFileSync(PAGE, 'utf8').replace(GENERATED, table)).toMatchFileSnapshot(PAGE);
});

test('an annotation that is not exact says why, and an impossible one says what to use instead', () => {
  const lacking = (support: string, field: string) => withSupport(support).filter(([, each]) => !each[field]);
  expect([
    ...lacking('approximate', 'note'),
    ...lacking('impossible', 'note'),
    ...lacking('impossible', 'instead'),
  ]).toEqual([]);
});

test('the dialect reads every annotation that it counts as exact or approximate', () => {
  const files = readdirSync(DIALECT).filter((file) => file !== 'table.ts');
  const code = files.map((file) => readFileSync(new URL(file, DIALECT), 'utf8')).join();
  const names = [...withSupport('exact'), ...withSupport('approximate')].map(([name]) => name);
  expect(names.filter((name) => !code.includes(`'${name}'`))).toEqual([]);
});
