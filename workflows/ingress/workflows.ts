import { defineWorkflow } from '../engine/define.js';
import { gatewayPass } from './gateway-pass.js';
import { ingressPass } from './ingress-pass.js';

const common = { controller: 'ingress', namespaced: true };

export const reconcileIngress = defineWorkflow({ ...common, kind: 'Ingress', pass: ingressPass });
export const reconcileGatewayProxy = defineWorkflow({ ...common, kind: 'GatewayProxy', pass: gatewayPass });
