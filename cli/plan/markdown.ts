import { counted, truncate } from '../../util/text.js';
import { type Line, render } from '../terminal.js';
import { withFix } from '../views/common.js';
import { sentenceOf } from './effects.js';
import { detailsOf, effectsShown, headlineOf, unknownsOf } from './render.js';
import type { Report } from './report.js';

/** GitHub takes 65,536 characters in a comment. The rest is room for the headings, and for what a job adds. */
const MOST_CHARACTERS = 60_000;

/**
 * A comment for a pull request. Users' text appears only in code spans and a fenced block, where Markdown, HTML, links
 * and mentions mean nothing.
 */
export function renderMarkdown(report: Report): string {
  let room = MOST_CHARACTERS;
  const fitting = (items: string[]): string[] => {
    const kept = items.filter((item) => item.length <= room && (room -= item.length + 1) >= -1);
    const rest = items.length - kept.length;
    return rest > 0 ? [...kept, `(${counted(rest, 'more item')} left out for length: see the text output)`] : kept;
  };
  const list = (items: string[]): string => fitting(items.map((item) => `- ${item}`)).join('\n');

  const verdict = list([
    ...report.errors.map((error) => `**Error:** ${code(`${error.controller}: ${withFix(error)}`, 1000)}`),
    ...report.failures.map((failure) => `**Failed on ${failure.check}:** ${sentenceOf(failure, code)}`),
  ]);
  const summary = list(effectsShown(report, code).map(({ sentence }) => sentence));
  const remarks = list([
    ...unknownsOf(report).map((text) => `Not compared in full: ${code(text, 1000)}`),
    ...report.notes.map((note) => code(note, 1000)),
  ]);
  const details = fitting(detailsOf(report).map((lines) => render(lines.map(withSignFirst)))).join('\n');
  const blocks = [
    `### Evenkeel: ${headlineOf(report)}`,
    verdict,
    summary && `#### Summary\n\n${summary}`,
    remarks && `#### Notes\n\n${remarks}`,
    details && `<details><summary>Every change and problem</summary>\n\n${fenced(details)}\n\n</details>`,
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

/** A diff is coloured by the first character of each line. */
function withSignFirst(line: Line): string {
  return render([line])
    .trimEnd()
    .replace(/^( +)([-+!]) /, '$2$1 ');
}

function code(text: string, length = 200): string {
  const shown = render([truncate(text, length)]).trimEnd();
  const ticks = longerThanAnyRun(shown, 1);
  const padding = shown.includes('`') ? ' ' : '';
  return `${ticks}${padding}${shown}${padding}${ticks}`;
}

function fenced(text: string): string {
  const fence = longerThanAnyRun(text, 3);
  return `${fence}diff\n${text.trimEnd()}\n${fence}`;
}

/** Only a run of backticks as long as the opening one closes it. */
function longerThanAnyRun(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}
