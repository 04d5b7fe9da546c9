import { execFileSync } from 'node:child_process';

/** The command lines of the running processes that mention `text`. */
export function processesMentioning(text: string) {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8', maxBuffer: Infinity }).split('\n');
  return lines.filter((line) => line.includes(text));
}
