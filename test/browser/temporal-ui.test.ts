import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';

import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';

import { fanOutFixture } from '../support/fan-out.js';
import { useSandbox } from '../support/sandbox.js';

const sandbox = useSandbox({ crds: ['external-secrets'], ui: true });

/** Set it to a path to get the picture that the docs show. */
const { EVENKEEL_TEST_SCREENSHOT: screenshot } = process.env;

let browser: Browser;
let page: Page;

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const candidates = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = process.env.CHROME_BIN ?? candidates.find(isExecutable);
  if (!found) throw new Error('these tests need Chromium: put it on PATH, or set CHROME_BIN');
  return found;
}

function isExecutable(file: string) {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

beforeAll(async () => {
  await sandbox.startEvenkeel();
  // Neither the browser nor the UI may reach anything but the sandbox.
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
  browser = await chromium.launch({ executablePath: findChromium(), args });
  page = await browser.newPage({ viewport: { width: 1440, height: 900 }, reducedMotion: 'reduce' });
  page.setDefaultTimeout(60_000);
});

afterAll(() => browser?.close());

const listRuns = (query: string) =>
  page.goto(`${sandbox.uiUrl}/namespaces/default/workflows?query=${encodeURIComponent(query)}`);
const click = (name: string) => page.getByText(name, { exact: true }).first().click();
const pageText = () => page.locator('body').textContent();

/** The UI renders each piece of Markdown in a frame of its own. */
const frames = () => page.frames().filter((frame) => frame !== page.mainFrame());
const markdown = async () => (await Promise.all(frames().map((frame) => frame.locator('body').innerText()))).join('\n');

test('a converged run shows what woke it, its steps and what it changed', async () => {
  const parent = fanOutFixture(sandbox);
  await parent.namespaces(3);
  await parent.create();
  await expect.poll(parent.served).toHaveLength(3);
  await sandbox.idle(parent.workflowId);

  const { runs } = JSON.parse((await sandbox.evenkeel(['history', parent.workflowId, '-o', 'json'])).stdout);
  await page.goto(runs.at(-1).url);
  await expect.poll(pageText).toMatch(/compare every namespace/);

  await click('User Metadata');
  await expect.poll(markdown).toContain('Converged: every selected namespace has its ExternalSecret');
  expect(await markdown()).toMatch(new RegExp(`Woken by: .*${parent.name} was created`));
  expect(await markdown()).toMatch(
    /Steps: read the ClusterExternalSecret → compare every namespace → create 3 ExternalSecrets/,
  );
  expect(await markdown()).toMatch(/Changed:[^]*create 3 ExternalSecrets \(ns-/);
});

test('two clicks from the list of blocked runs give the cause, the fix and the next attempt', async () => {
  const parent = fanOutFixture(sandbox, 'registry');
  for (const name of ['checkout', 'payments', 'search']) {
    await sandbox.cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: parent.labels } });
  }
  await parent.createForeign('payments');
  await parent.create();
  const blocked = 'EvenkeelController="external-secrets" AND EvenkeelState="Blocked"';
  await expect.poll(() => sandbox.runs(blocked)).toHaveLength(1);

  await listRuns(blocked);
  await click(parent.workflowId);
  await click('User Metadata');
  await expect.poll(markdown).toMatch(/Blocked \(ForeignExternalSecret\): .* in 1 namespace \(payments\)/);
  expect(await markdown()).toContain('What to do: Delete that ExternalSecret');
  expect(await markdown()).toMatch(/Next pass: \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC/);
  // The frame grows to fit what it holds.
  const frame = page.locator('iframe').last();
  await expect.poll(async () => (await frame.boundingBox()).height).toBeGreaterThan(200);
  if (screenshot) await page.screenshot({ path: screenshot });
});

test('text from the cluster stays text', async () => {
  const reason =
    '[a](http://127.0.0.1/) ![b](/b.png) <h1>c</h1> **d** `e` www.example.com f@example.com | # ~~g~~ &amp;';
  const parent = fanOutFixture(sandbox);
  await parent.create({}, { annotations: { 'evenkeel.dev/paused': reason.slice(0, 100) } });
  await expect.poll(() => sandbox.runs('EvenkeelState="Paused"')).toHaveLength(1);
  const unquoted = reason.replaceAll('example.com', 'example.org');
  await sandbox.client.workflow.getHandle(parent.workflowId).signal('wake', { causes: [unquoted] });
  await expect.poll(parent.run).toMatchObject({ causes: expect.arrayContaining([unquoted]) });

  await listRuns(`EvenkeelName="${parent.name}"`);
  await click(parent.workflowId);
  await click('User Metadata');
  await expect.poll(markdown).toContain(reason.slice(0, 100));
  expect(await markdown()).toContain(unquoted);
  for (const frame of frames()) expect(await frame.locator('a, img, h1, del, em, table').count()).toBe(0);
});
