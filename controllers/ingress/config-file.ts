import { readFileSync } from 'node:fs';

import { Fault, type Settings } from 'evenkeel';
import { type FlagValues, HEALTH_ADDRESS, LOG_LEVEL, METRICS_ADDRESS, RESYNC_PERIOD } from 'evenkeel/engine';

import { type Parsed, refused } from '../../util/parsed.js';
import { CONTROLLER_NAME, GATEWAY_MODE, GATEWAY_TIMEOUT, INGRESS_CONFIG } from './flags.js';
import { type GoConfig, parseGoConfig } from './sources/ingress/rules/config-file.js';

/** Empty when no file was given. */
export function readGoConfig(settings: Settings): GoConfig {
  const path = settings.get(INGRESS_CONFIG);
  if (path === undefined) return {};
  const config = readFile(path);
  if (config.ok) return config.value;
  throw new Fault({ reason: 'InvalidSetting', message: `--${INGRESS_CONFIG.name} ${path}: ${config.error}` });
}

export function flagValuesOf(config: GoConfig): FlagValues {
  const { sync_period: period, type } = config.provider ?? {};
  const level = config.log_level
    ?.toLowerCase()
    .replace(/^(?:dpanic|panic|fatal)$/, 'error')
    .replace('warning', 'warn');
  const values: [string, string | number | null | undefined][] = [
    [CONTROLLER_NAME.name, config.controller_name],
    [GATEWAY_MODE.name, type],
    [GATEWAY_TIMEOUT.name, config.exec_adc_timeout && `${Math.ceil(config.exec_adc_timeout)}ms`],
    [RESYNC_PERIOD.name, period && `${Math.max(1000, Math.ceil(period))}ms`],
    [LOG_LEVEL.name, level],
    [HEALTH_ADDRESS.name, config.probe_addr],
    // Metrics are served in the clear, so a port that was meant to be protected is not opened.
    [METRICS_ADDRESS.name, config.secure_metrics ? undefined : config.metrics_addr],
  ];
  return Object.fromEntries(values.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}

function readFile(path: string): Parsed<GoConfig> {
  try {
    return parseGoConfig(readFileSync(path, 'utf8'), process.env);
  } catch (error) {
    return refused(
      `it cannot be read (${error instanceof Error && 'code' in error ? String(error.code) : 'unknown error'})`,
    );
  }
}
