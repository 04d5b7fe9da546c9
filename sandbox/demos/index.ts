import type { Demo } from './demo.js';
import { externalSecretsDemo } from './external-secrets.js';

export const DEMOS: readonly Demo[] = [externalSecretsDemo];
