import type { Registry } from 'prom-client';

import type { ApiConnection } from '../clients/kubernetes/connection.js';
import type { Runs } from '../clients/temporal/runs.js';
import type { LoadedController } from './installation.js';
import type { Readiness } from './readiness.js';
import type { Settings } from './settings.js';
import type { Traces } from './traces.js';

/** What the two roles of `evenkeel run` share. */
export interface Process {
  settings: Settings;
  controllers: LoadedController[];
  kubernetes: ApiConnection;
  runs: Runs;
  readiness: Readiness;
  metrics: Registry;
  /** Unset unless traces are on. */
  traces?: Traces;
  /** Fires when the process is told to stop. */
  signal: AbortSignal;
}
