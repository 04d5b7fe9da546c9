import { readFileSync } from 'node:fs';

import { z } from 'zod';

import { azureJson } from '../controllers/azure-json/controller.js';
import { externalSecrets } from '../controllers/external-secrets/controller.js';
import { ingress } from '../controllers/ingress/controller.js';
import { packagePath } from '../sandbox/paths.js';
import { init } from './commands/init.js';
import { sandbox } from './commands/sandbox.js';
import type { ProgramOptions } from './program.js';

const manifest: unknown = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));

/** The program that this package ships. */
export const EVENKEEL = {
  name: 'evenkeel',
  ...z.object({ version: z.string(), description: z.string() }).parse(manifest),
  controllers: [externalSecrets, ingress, azureJson],
  commands: [sandbox, init],
  workflowBundle: packagePath('dist', 'workflow-bundle.js'),
} satisfies ProgramOptions;
