import { createInterface } from 'node:readline';

import { Fault } from '../engine/rules/fault.js';
import type { Settings } from '../engine/worker/settings.js';
import { OUTPUT } from './options.js';
import { type Line, print, printAside, printJson } from './terminal.js';

export function wantsJson(settings: Settings): boolean {
  return settings.get(OUTPUT) === 'json';
}

/** Prints a report as `-o` asks. Its JSON is a public promise: see docs/commands.md. */
export function show<Report>(settings: Settings, report: Report, view: (report: Report) => Line[]): void {
  if (wantsJson(settings)) printJson(report);
  else print(view(report));
}

/** Prints what is about to be done. Beside JSON it goes to stderr, since whoever confirms must still see it. */
export function showProposal(settings: Settings, lines: Line[]): void {
  (wantsJson(settings) ? printAside : print)(lines);
}

export interface Consent {
  yes: boolean;
  dryRun: boolean;
}

/** Throws unless the next line on stdin says yes. */
export async function confirm(question: string): Promise<void> {
  process.stderr.write(`${question} [y/N] `);
  let answer: string | undefined;
  for await (answer of createInterface({ input: process.stdin, terminal: false })) break;
  if (answer === undefined || !process.stdin.isTTY) process.stderr.write('\n');
  if (/^y(es)?$/i.test(answer?.trim() ?? '')) return;
  const fix = answer === undefined ? 'Pass --yes where nobody can be asked.' : undefined;
  throw new Fault({ reason: 'NotConfirmed', message: 'not confirmed, so nothing was changed', fix });
}
