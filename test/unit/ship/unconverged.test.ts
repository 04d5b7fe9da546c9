import { Registry } from 'prom-client';
import { expect, test, vi } from 'vitest';

import { type RunStatus, startingStatus } from '../../../engine/rules/run.js';
import { exportUnconverged } from '../../../engine/worker/unconverged.js';

const run = (state: RunStatus['state'], reason: string, ageSeconds: number): RunStatus => ({
  ...startingStatus('ingress', { kind: 'Ingress', name: 'web' }, [], Date.now() - ageSeconds * 1000),
  state,
  reason,
});

function scraperOf(list: () => Promise<RunStatus[]>) {
  const registry = new Registry();
  exportUnconverged(registry, list);
  return () => registry.metrics();
}

const BLOCKED = '{controller="ingress",kind="Ingress",state="Blocked",reason="Refused"}';

test('open runs are counted by state and reason, with the age of the oldest, from one list', async () => {
  const open = [run('Blocked', 'Refused', 5), run('Blocked', 'Refused', 9000), run('Converged', 'Converged', 1)];
  const list = vi.fn(async () => open);
  const text = await scraperOf(list)();

  expect(text).toContain(`evenkeel_unconverged_objects${BLOCKED} 2\n`);
  expect(text).toContain(`evenkeel_unconverged_oldest_seconds${BLOCKED} 90`);
  expect(text).toContain('evenkeel_unconverged_up 1');
  expect(text).not.toContain('state="Converged"');
  expect(list).toHaveBeenCalledOnce();
});

test.concurrent.for([
  ['fails', () => Promise.reject(new Error('down'))],
  ['is silent', () => new Promise<never>(() => undefined)],
] as const)('while Temporal %s, a scrape shows the last list and says so', async ([, outage], { expect }) => {
  const list = vi.fn<() => Promise<RunStatus[]>>(outage).mockResolvedValueOnce([run('Blocked', 'Refused', 5)]);
  const scrape = scraperOf(list);

  await expect.poll(scrape, { timeout: 30_000 }).toContain('evenkeel_unconverged_up 0');
  expect(await scrape()).toContain(`evenkeel_unconverged_objects${BLOCKED} 1\n`);
});
