import { defineWorkflow } from 'evenkeel/workflow';

import { gatewayPass } from './gateway-pass.js';
import { ownerPass } from './owner-pass.js';

const common = { controller: 'ingress', namespaced: true };

const defineOwnerWorkflow = (kind: string) => defineWorkflow({ ...common, kind, pass: ownerPass(kind) });

export const reconcileIngress = defineOwnerWorkflow('Ingress');
export const reconcileApisixRoute = defineOwnerWorkflow('ApisixRoute');
export const reconcileApisixUpstream = defineOwnerWorkflow('ApisixUpstream');
export const reconcileApisixTls = defineOwnerWorkflow('ApisixTls');
export const reconcileApisixConsumer = defineOwnerWorkflow('ApisixConsumer');
export const reconcileApisixGlobalRule = defineOwnerWorkflow('ApisixGlobalRule');
export const reconcileGatewayProxy = defineWorkflow({ ...common, kind: 'GatewayProxy', pass: gatewayPass });
