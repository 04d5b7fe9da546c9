import { writeFile } from 'node:fs/promises';
import { dirname, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

import type { Controller } from './controller.js';

/** Bundles the sweep and these controllers' workflows into the file `output`. */
export async function bundleWorkflows(controllers: Controller[], output: string): Promise<void> {
  const modules = [new URL('../workflows/sweep.js', import.meta.url), ...controllers.map(({ workflows }) => workflows)];
  const entry = output.replace(/\.js$/, '-entry.js');
  const paths = modules.map((module) => `./${relative(dirname(entry), fileURLToPath(module))}`);
  await writeFile(entry, paths.map((path) => `export * from ${JSON.stringify(path)};\n`).join(''));

  const { code } = await bundleWorkflowCode({ workflowsPath: entry, logger: new DefaultLogger('WARN') });
  // Every run evaluates the bundle's modules anew, and zod alone would double the cost of starting one.
  if (code.includes('node_modules/zod/'))
    throw new Error('a workflow imports zod: import that module with "import type"');
  await writeFile(output, code);
}
