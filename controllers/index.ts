import type { Controller } from '../engine/worker/controller.js';
import { azureJson } from './azure-json/controller.js';
import { externalSecrets } from './external-secrets/controller.js';
import { ingress } from './ingress/controller.js';

export const ALL_CONTROLLERS: Controller[] = [externalSecrets, ingress, azureJson];
