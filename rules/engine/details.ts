import { describeTarget, keyOf, type Target } from '../kubernetes/ref.js';
import { counted, someOf, truncate } from '../text.js';
import type { ChangeCount } from './changes.js';
import type { RunStatus } from './run.js';

/** The Markdown that the Temporal UI shows at the top of a run. It has to fit in 400 bytes. */
export function renderSummary(target: Target, causes: string[]): string {
  return `${code(truncate(describeTarget(target), 140))}, woken by ${code(truncate(causes[0] ?? 'a request', 120))}`;
}

/** The same, for a run that only asks an object's own run for a pass. */
export function renderRequestSummary(target: Target): string {
  return `Asks for a pass over ${code(truncate(describeTarget(target), 300))}`;
}

/** A fix that names one of our commands, with the object filled in so that it can be pasted. */
export function fixOf({ object, state, fix }: Pick<RunStatus, 'object' | 'state' | 'fix'>): string | undefined {
  // A waiting run repeats what another object's run has said, and the command is meant for that one.
  if (state === 'Waiting') return fix;
  const name = `${object.kind.toLowerCase()}/${keyOf(object)}`;
  return fix?.replace(/"evenkeel (approve|resume)"/, (_match, verb: string) => `"evenkeel ${verb} ${name}"`);
}

/** The Markdown that the Temporal UI shows as a run's current details. */
export function renderDetails(status: RunStatus): string {
  const { state, reason, message, fix, step, nextPass, causes, changes } = status;
  return [
    `**${state}**${reason === state ? '' : ` (${reason})`}: ${code(message)}`,
    fix && `**What to do:** ${code(fix)}`,
    step && `**Now:** ${code(step)}`,
    nextPass && `**Next pass:** ${nextPass}, or at once on a change`,
    list('Woken by', causes.map(code)),
    list('Changed', changes.map(renderChange)) || '**Changed:** nothing',
  ]
    .filter(Boolean)
    .join('\n\n');
}

function renderChange({ action, count, kind, names, fields }: ChangeCount): string {
  const where = fields.length > 0 ? ` at ${fields.map(code).join(', ')}` : '';
  return `${action} ${counted(count, kind)}: ${someOf(names.map(code), count)}${where}`;
}

function list(title: string, items: string[]): string {
  return items.length === 0 ? '' : `**${title}:**\n\n${items.map((item) => `- ${item}`).join('\n')}`;
}

/** A code span is the one place where Markdown interprets nothing, bare links included. */
function code(text: string): string {
  const line = truncate(text, 600).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, ' ');
  const longestRun = Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  return `${fence} ${line} ${fence}`;
}
