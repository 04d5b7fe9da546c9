// `evenkeel/testing`: a real API server and Temporal on loopback, to run a program against.

export type { Manifest } from '../sandbox/admin-client.js';
export { type Sandbox, type SandboxOptions, startSandbox } from '../sandbox/program-sandbox.js';
export { waitFor } from '../sandbox/wait.js';
