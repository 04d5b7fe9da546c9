import { apisixResourcesDemo } from './apisix-resources.js';
import { azureJsonDemo } from './azure-json.js';
import type { Demo } from './demo.js';
import { externalSecretsDemo } from './external-secrets.js';
import { ingressNginxDemo } from './ingress-nginx.js';
import { ingressDemo } from './ingress.js';

export const DEMOS: readonly Demo[] = [
  externalSecretsDemo,
  ingressDemo,
  apisixResourcesDemo,
  ingressNginxDemo,
  azureJsonDemo,
];
