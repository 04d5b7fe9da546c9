import { defineWorkflow } from '../../../engine/workflows/define.js';
import { gatewayPass } from './gateway-pass.js';
import { ownerPass } from './owner-pass.js';

const common = { controller: 'ingress', namespaced: true };

export const reconcileIngress = defineWorkflow({ ...common, kind: 'Ingress', pass: ownerPass('Ingress') });
export const reconcileGatewayProxy = defineWorkflow({ ...common, kind: 'GatewayProxy', pass: gatewayPass });
