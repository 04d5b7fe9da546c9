import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { batchOf } from '../rules/batch.js';
import { Fault } from '../rules/fault.js';
import { workflowTypeOf } from '../rules/run.js';
import type { Controller } from './controller.js';

/** Returns the code of the sweep and of these controllers' workflows, as one file for Temporal's sandbox. */
export async function bundleWorkflows(controllers: readonly Controller[]): Promise<string> {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const folder = await mkdtemp(join(tmpdir(), 'evenkeel-bundle-'));
  try {
    const workflowsPath = join(folder, 'workflows.js');
    await writeFile(workflowsPath, entryOf(controllers));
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

function entryOf(controllers: readonly Controller[]): string {
  const path = (url: URL): string => JSON.stringify(fileURLToPath(url));
  const engine = (file: string): string => path(new URL(`../workflows/${file}`, import.meta.url));
  const exported = controllers.flatMap(({ name, kinds, workflows }) => {
    if (workflows) return `export * from ${path(workflows)};`;
    return kinds.flatMap(({ resource: { kind, namespaced } }) => [
      `import { childrenWorkflows as workflowsOf${kind} } from ${engine('children.js')};`,
      `export const { own: ${workflowTypeOf(kind)}, batch: ${workflowTypeOf(batchOf(kind).kind)} } =`,
      `  workflowsOf${kind}(${JSON.stringify({ controller: name, kind, namespaced })});`,
    ]);
  });
  return [`export * from ${engine('sweep.js')};`, ...exported].join('\n');
}
