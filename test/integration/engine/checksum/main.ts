// `npm run build` and `evenkeel run`, with one more controller registered.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

import { packagePath } from '../../../../sandbox/paths.js';
import { bundleWorkflows } from '../../../../engine/worker/bundle.js';
import { ALL_CONTROLLERS } from '../../../../controllers/index.js';
import { runService } from '../../../../engine/worker/service.js';
import { Settings } from '../../../../engine/worker/settings.js';
import { checksum } from './controller.js';

ALL_CONTROLLERS.push(checksum);

// Inside the package, where the bundler finds Temporal's modules.
const folder = packagePath('node_modules', '.cache', 'checksum');
mkdirSync(folder, { recursive: true });
const workflowBundle = join(folder, 'bundle.js');
await bundleWorkflows(ALL_CONTROLLERS, workflowBundle);
const settings = new Settings({ 'health-probe-bind-address': '0', 'metrics-bind-address': '0' });
await runService({ settings, known: ALL_CONTROLLERS, workflowBundle, signal: new AbortController().signal });
