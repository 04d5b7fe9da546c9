import { describeTarget, type Target } from '../kubernetes/ref.js';
import { counted, someOf, truncate } from '../text.js';
import type { ChangeCount } from './changes.js';
import type { RunStatus } from './run.js';

/** The Markdown that the Temporal UI shows at the top of a run. It has to fit in 400 bytes. */
export function renderSummary(target: Target, causes: string[]): string {
  return `${code(truncate(describeTarget(target), 140))}, woken by ${code(truncate(causes[0] ?? 'a request', 120))}`;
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
