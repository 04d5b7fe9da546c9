import { API_SERVER_FAULTS } from './api-server.js';
import type { Fault } from './fault.js';
import { LOAD_FAULTS } from './load.js';
import { PROCESS_FAULTS, TEMPORAL_FAULTS } from './processes.js';
import { AZURE_FAULTS, GATEWAY_FAULTS } from './stand-ins.js';

export type { Fault };

export const FAULTS: Fault[] = [
  ...PROCESS_FAULTS,
  ...TEMPORAL_FAULTS,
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
