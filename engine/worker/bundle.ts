import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { Fault } from '../rules/fault.js';
import type { Controller } from './controller.js';

/** Returns the code of the sweep and of these controllers' workflows, as one file for Temporal's sandbox. */
export async function bundleWorkflows(controllers: readonly Controller[]): Promise<string> {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const modules = [new URL('../workflows/sweep.js', import.meta.url), ...controllers.map(({ workflows }) => workflows)];
  const folder = await mkdtemp(join(tmpdir(), 'evenkeel-bundle-'));
  try {
    const workflowsPath = join(folder, 'workflows.js');
    await writeFile(
      workflowsPath,
      modules.map((url) => `export * from ${JSON.stringify(fileURLToPath(url))};\n`).join(''),
    );
    // The entry is outside any project, so the bundler has to be told where Temporal's own modules are.
    const packages = createRequire(import.meta.url).resolve.paths('@temporalio/workflow') ?? [];
    const { code } = await bundleWorkflowCode({
      workflowsPath,
      logger: new DefaultLogger('WARN'),
      webpackConfigHook: (config) => ({
        ...config,
        resolve: { ...config.resolve, modules: ['node_modules', ...packages] },
      }),
    });
    // Every run evaluates the bundle's modules anew, and zod alone would double the cost of starting one.
    if (code.includes('node_modules/zod/')) {
      const fix = 'In workflow code, import from "evenkeel/workflow", and use "import type" for anything else.';
      throw new Fault({ reason: 'InvalidWorkflow', message: 'a workflow imports zod', fix });
    }
    return code;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
