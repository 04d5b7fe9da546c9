import { API_SERVER_FAULTS } from './api-server.js';
import type { Fault } from './fault.js';
import { LEASE_FAULTS } from './leases.js';
import { LOAD_FAULTS } from './load.js';
import { PROCESS_FAULTS } from './processes.js';
import { AZURE_FAULTS, GATEWAY_FAULTS } from './stand-ins.js';
import { TEMPORAL_FAULTS } from './temporal.js';

export type { Fault };

export const FAULTS: Fault[] = [
  ...TEMPORAL_FAULTS,
  ...LEASE_FAULTS,
  ...PROCESS_FAULTS,
  ...API_SERVER_FAULTS,
  ...GATEWAY_FAULTS,
  ...AZURE_FAULTS,
  ...LOAD_FAULTS,
];

export function faultNamed(name: string) {
  const fault = FAULTS.find((each) => each.name === name);
  if (!fault)
    throw new Error(`there is no fault "${name}". Choose from: ${FAULTS.map((each) => each.name).join(', ')}`);
  return fault;
}
