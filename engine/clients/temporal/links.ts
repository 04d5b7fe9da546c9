import type { TemporalConfig } from './config.js';
import type { RunRecord } from './records.js';

export function isTemporalCloud(address: string): boolean {
  return /\.(tmprl\.cloud|api\.temporal\.io)(:\d+)?$/i.test(address);
}

/** Where the web UI is when nobody has said: Temporal Cloud's, or that of a development server on this machine. */
export function guessUiUrl({ address }: Pick<TemporalConfig, 'address'>): string | undefined {
  const [, host = '', port] = /^(.*):(\d+)$/.exec(address) ?? [];
  if (isTemporalCloud(address)) return 'https://cloud.temporal.io';
  return ['localhost', '127.0.0.1', '[::1]'].includes(host) ? `http://${host}:${Number(port) + 1000}` : undefined;
}

export function runUrl(uiUrl: string, namespace: string, run: Pick<RunRecord, 'workflowId' | 'runId'>): string {
  const path = ['namespaces', namespace, 'workflows', run.workflowId, run.runId].map(encodeURIComponent);
  return [uiUrl.replace(/\/+$/, ''), ...path].join('/');
}
