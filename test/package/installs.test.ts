import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

import { expect, test } from 'vitest';

import { DEMOS } from '../../sandbox/demos/index.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { copyCheckout, imageNode, sh, withFirstOnPath } from './programs.js';

const INSTALL = 'npm install --no-audit --no-fund --prefer-offline';

/** The sandbox starts the installed `evenkeel run`, and checks what it made of each controller's example. */
async function expectExamplesToConverge(folder: string, command: string, env?: NodeJS.ProcessEnv) {
  const printed = await sh(folder, `${command} sandbox --check`, env);
  expect(printed.match(/^Converged: /gm)).toHaveLength(DEMOS.length);
}

test("a git URL installs into a project, and runs on the image's Node", async () => {
  const folder = temporaryFolder();
  const [repository, project] = [join(folder, 'repository'), join(folder, 'project')];
  await copyCheckout(repository);
  await sh(
    repository,
    'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm all',
  );
  mkdirSync(project);
  const env = withFirstOnPath(await imageNode());
  await sh(project, `npm init --yes && ${INSTALL} 'git+file://${repository}'`, env);

  expect(await sh(project, 'node --version', env)).toMatch(/^v24\./);
  await expectExamplesToConverge(project, 'node_modules/.bin/evenkeel', env);
});
