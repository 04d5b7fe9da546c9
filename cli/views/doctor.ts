import type { Check } from '../../engine/worker/controller.js';
import { counted } from '../../util/text.js';
import { type Line, type Style, styled } from '../terminal.js';

export interface DoctorReport {
  ok: boolean;
  checks: (Check & { area: string })[];
}

const STYLES: Record<Check['result'], Style> = { ok: 'green', warning: 'yellow', unknown: 'yellow', failed: 'red' };

const RESULT_WIDTH = 9;

export function doctorView({ checks }: DoctorReport): Line[] {
  const lines = checks.flatMap(({ area, name, result, message, fix }, index): Line[] => [
    ...(area === checks[index - 1]?.area ? [] : [styled('bold', area)]),
    ['  ', styled(STYLES[result], result.padEnd(RESULT_WIDTH)), `${name}: ${message}`],
    ...(fix ? [`  ${' '.repeat(RESULT_WIDTH)}${fix}`] : []),
  ]);
  const counts = Object.keys(STYLES).flatMap((result) => {
    const { length } = checks.filter((check) => check.result === result);
    if (length === 0) return [];
    return result === 'warning' ? counted(length, result) : `${length} ${result}`;
  });
  return [...lines, '', `${counted(checks.length, 'check')}: ${counts.join(', ')}`];
}
