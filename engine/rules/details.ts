import { code, prose } from '../../util/markdown.js';
import { counted, someOf, truncate } from '../../util/text.js';
import type { ChangeCount } from './changes.js';
import { describeTarget, keyOf, type Target } from './kubernetes/ref.js';
import type { RunStatus } from './run.js';

// The Markdown that the Temporal UI shows on a run's "User Metadata" tab.

const SUMMARY_BYTES = 400;

/** Fixed when the run starts. */
export function renderSummary(target: Target, causes: string[]): string {
  return summaryOf(`${truncate(describeTarget(target), 80)}, woken by: ${causes[0] ?? 'a request'}`);
}

/** For a run that only asks an object's own run for a pass. */
export function renderRequestSummary(target: Target): string {
  return summaryOf(`Asks for a pass over ${describeTarget(target)}`);
}

/** @param steps Those of the latest pass. The UI's timeline leaves out the summary of a local activity. */
export function renderDetails(status: RunStatus, steps: string[] = []): string {
  const { state, reason, message, step, nextPass, causes, changes } = status;
  const fix = fixOf(status);
  const facts = [
    step && `**Now:** ${prose(step)}`,
    nextPass && `**Next pass:** ${timeOf(nextPass)}, or at once on a change`,
    state !== 'Converged' && `**Not converged since:** ${timeOf(status.since)}`,
    causes.length > 0 && `**Woken by:** ${causes.map(prose).join('; ')}`,
    steps.length > 0 && `**Steps:** ${steps.map(prose).join(' → ')}`,
  ];
  return [
    `**${state}**${reason === state ? '' : ` (${prose(reason)})`}: ${prose(message)}`,
    fix && `**What to do:** ${prose(fix)}`,
    facts.flatMap((fact) => (fact ? `- ${fact}` : [])).join('\n'),
    changes.length > 0 ? ['**Changed:**', ...changes.map(renderChange)].join('\n- ') : '**Changed:** nothing',
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** A fix that names one of our commands, with the object filled in so that it can be pasted. */
export function fixOf({ object, state, fix }: Pick<RunStatus, 'object' | 'state' | 'fix'>): string | undefined {
  // A waiting run repeats what another object's run has said, and the command is meant for that one.
  if (state === 'Waiting') return fix;
  const name = `${object.kind.toLowerCase()}/${keyOf(object)}`;
  return fix?.replace(/"([\w-]+ (?:approve|resume))"/, (_match, command: string) => `"${command} ${name}"`);
}

/** Rewrites the commands that a text suggests, for a program that is not `evenkeel` itself. */
export function withProgramName(text: string, name: string): string {
  return text.replace(/"evenkeel (?=[a-z])/g, () => `"${name} `);
}

function renderChange({ action, count, kind, names, fields }: ChangeCount): string {
  const where = fields.length > 0 ? ` at ${someOf(fields.map(code))}` : '';
  return `${action} ${counted(count, kind)} (${someOf(names.map(code), count)})${where}`;
}

function summaryOf(text: string): string {
  for (let length = 200; ; length /= 2) {
    const summary = prose(truncate(text, Math.floor(length)));
    // Temporal measures it as a JSON payload, whose envelope takes some of the room.
    if (new TextEncoder().encode(JSON.stringify(summary)).length <= SUMMARY_BYTES - 40) return summary;
  }
}

function timeOf(time: string): string {
  return `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
}
