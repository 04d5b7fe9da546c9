import { pino } from 'pino';

/**
 * The process's log: a line of JSON for each entry, with a fixed message and the particulars as fields. Never pass it
 * an error, only `reportOf(error).message`. It is silent until a command that has a log gives it a level.
 */
export const log = pino({
  level: 'silent',
  base: undefined,
  timestamp: pino.stdTimeFunctions.isoTime,
  formatters: { level: (level) => ({ level }) },
});
