import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { dump } from 'js-yaml';
import { expect, test } from 'vitest';

import { packagePath } from '../../sandbox/paths.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { sh } from './programs.js';

const programs = await ensurePrograms(['actionlint', 'docker-compose', 'promtool']);
const check = (program: keyof typeof programs, args: string) => sh(packagePath(), `'${programs[program]}' ${args}`);

test('actionlint accepts the GitHub workflow', async () => {
  expect(await check('actionlint', '.github/workflows/ci.yml')).toBe('');
});

test('the alerts fire when they should, and only then', async () => {
  expect(await check('promtool', 'test rules test/package/alerts.test.yaml')).toContain('SUCCESS');
});

test("the dashboard's queries are valid PromQL", async () => {
  const { panels } = JSON.parse(readFileSync(packagePath('deploy/chart/files/dashboard.json'), 'utf8'));
  const rules = panels
    .flatMap(({ targets }) => targets)
    .map(({ expr }, index) => ({ record: `query_${index}`, expr: expr.replaceAll('$__rate_interval', '5m') }));
  const file = join(temporaryFolder(), 'queries.yaml');
  writeFileSync(file, dump({ groups: [{ name: 'dashboard', rules }] }));

  expect(await check('promtool', `check rules '${file}'`)).toContain(`${rules.length} rules found`);
});

test('docker-compose.yml is valid, pins its images and publishes ports on loopback only', async () => {
  const { services } = JSON.parse(await check('docker-compose', 'config --format json'));
  for (const { image, ports = [] } of Object.values<{ image?: string; ports?: { host_ip: string }[] }>(services)) {
    if (image) expect(image).toMatch(/:v?\d+\.\d+/);
    for (const port of ports) expect(port.host_ip).toBe('127.0.0.1');
  }
});
