import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { packagePath } from '../../sandbox/paths.js';

/** Holds `<workflow type>/<how the run stood>-<hash of its shape>.json`. */
export const HISTORIES = packagePath('test', 'replay', 'histories');

export function readHistories() {
  const files = existsSync(HISTORIES) ? readdirSync(HISTORIES, { recursive: true, encoding: 'utf8' }) : [];
  return files
    .filter((file) => file.endsWith('.json'))
    .map((file) => {
      const history = JSON.parse(readFileSync(join(HISTORIES, file), 'utf8'));
      return { file, history, workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId };
    });
}
