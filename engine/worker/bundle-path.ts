import { fileURLToPath } from 'node:url';

/** Where `npm run build` puts the workflows, so that no worker spends its start-up on a bundler. */
export const WORKFLOW_BUNDLE = fileURLToPath(new URL('../../workflow-bundle.js', import.meta.url));
