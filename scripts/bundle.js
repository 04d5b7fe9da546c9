// The last step of `npm run build`, which runs what the first steps have built.
import { chmod, writeFile } from 'node:fs/promises';

import { EVENKEEL } from '../dist/cli/evenkeel.js';
import { bundleWorkflows } from '../dist/engine/worker/bundle.js';

await writeFile(EVENKEEL.workflowBundle, await bundleWorkflows(EVENKEEL.controllers));
await chmod(new URL('../dist/cli/main.js', import.meta.url), 0o755);
