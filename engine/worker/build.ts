// The last step of `npm run build`.
import { chmod } from 'node:fs/promises';

import { WORKFLOW_BUNDLE } from './bundle-path.js';
import { bundleWorkflows } from './bundle.js';
import { ALL_CONTROLLERS } from '../../controllers/index.js';

await bundleWorkflows(ALL_CONTROLLERS, WORKFLOW_BUNDLE);
await chmod(new URL('../../cli/main.js', import.meta.url), 0o755);
