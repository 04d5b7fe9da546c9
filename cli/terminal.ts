import { withProgramName } from '../engine/rules/details.js';

// All that a command prints goes through here, so that no text from the cluster can steer the terminal.

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 };

export type Style = keyof typeof STYLES;

export type Span = string | { text: string; style: Style };

/** One line of output. A line break inside it is shown as `\n`, like any other control character. */
export type Line = Span | Span[];

/** Controls, line separators, and the invisible characters that reorder or hide text. */
const UNSAFE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

let programName = 'evenkeel';

/** The engine's messages suggest commands such as "evenkeel resume". Another program prints them under its own name. */
export function setProgramName(name: string): void {
  programName = name;
}

export function styled(style: Style | undefined, text: string): Span {
  return style ? { text, style } : text;
}

function escapeControls(text: string): string {
  return text.replace(UNSAFE, (character) => ({ '\n': '\\n', '\t': '\\t' })[character] ?? unicodeEscape(character));
}

export function hasColour(stream: { isTTY?: boolean }, env = process.env): boolean {
  return stream.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';
}

export function render(lines: readonly Line[], colour = false): string {
  const renderSpan = (span: Span): string => {
    const text = escapeControls(textOf(span));
    return colour && typeof span !== 'string' ? `\x1b[${STYLES[span.style]}m${text}\x1b[0m` : text;
  };
  return lines.map((line) => `${spansOf(line).map(renderSpan).join('').trimEnd()}\n`).join('');
}

/** Prints a command's result. */
export function print(lines: readonly Line[]): void {
  process.stdout.write(withProgramName(render(lines, hasColour(process.stdout)), programName));
}

/** Prints progress, a warning or an error, on stderr, so that a pipe gets only the result. */
export function printAside(lines: readonly Line[]): void {
  process.stderr.write(withProgramName(render(lines, hasColour(process.stderr)), programName));
}

export function warn(message: string): void {
  printAside([[styled('yellow', 'warning:'), ` ${message}`]]);
}

/** `JSON.stringify` leaves DEL, the C1 controls and the bidirectional ones as they are. */
export function renderJson(value: unknown, indent = 2): string {
  const json = JSON.stringify(value, undefined, indent);
  return `${json.replace(UNSAFE, (character) => (character === '\n' ? character : unicodeEscape(character)))}\n`;
}

export function printJson(value: unknown): void {
  process.stdout.write(withProgramName(renderJson(value), programName));
}

/** Aligns cells into columns. The last is never padded or cut, so put the long text there. */
export function table(rows: readonly (readonly Span[])[], gap = 2): Span[][] {
  const widths: number[] = [];
  for (const row of rows) {
    row.slice(0, -1).forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(cell))));
  }
  return rows.map((row) =>
    row.flatMap((cell, column) =>
      column === row.length - 1 ? [cell] : [cell, ' '.repeat((widths[column] ?? 0) - widthOf(cell) + gap)],
    ),
  );
}

export function headings(...titles: string[]): Span[] {
  return titles.map((title) => styled('bold', title));
}

function widthOf(span: Span): number {
  return escapeControls(textOf(span)).length;
}

function spansOf(line: Line): Span[] {
  return Array.isArray(line) ? line : [line];
}

function textOf(span: Span): string {
  return typeof span === 'string' ? span : span.text;
}

function unicodeEscape(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
