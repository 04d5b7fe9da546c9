import { parseYaml } from 'evenkeel/engine';
import { z } from 'zod';

import { parseDuration } from '../../../../../util/duration.js';
import { ownValue } from '../../../../../util/json.js';
import { accepted, type Parsed, refused } from '../../../../../util/parsed.js';
import { GATEWAY_MODES } from '../../../gateway/rules/settings.js';

/** Text in Go's syntax, or a bare number of nanoseconds. Gives milliseconds. */
const durationSchema = z.union([z.string(), z.number()]).transform((value, context) => {
  const duration = typeof value === 'number' ? accepted(value / 1e6) : parseDuration(value);
  if (duration.ok && duration.value > 0) return duration.value;
  context.addIssue(duration.ok ? 'must be above 0' : duration.error);
  return z.NEVER;
});

const addressSchema = z.union([z.string(), z.literal(0).transform(String)]).nullish();

const configSchema = z.looseObject({
  controller_name: z.string().min(1, 'must not be empty').optional(),
  log_level: z.string().nullish(),
  provider: z.looseObject({ type: z.enum(GATEWAY_MODES).optional(), sync_period: durationSchema.optional() }).nullish(),
  exec_adc_timeout: durationSchema.optional(),
  metrics_addr: addressSchema,
  secure_metrics: z.boolean().nullish(),
  probe_addr: addressSchema,
  leader_election_id: z.string().nullish(),
});

export type GoConfig = z.infer<typeof configSchema>;

/** Reads the Go controller's configuration file, in YAML or JSON. Keys that mean nothing to us are ignored. */
export function parseGoConfig(
  text: string,
  environment: Readonly<Record<string, string | undefined>>,
): Parsed<GoConfig> {
  const unset: string[] = [];
  const filled = text.replace(/(?:\s*\{\{-\s|\{\{)\s*\.(\w+)\s*(?:\s-\}\}\s*|\}\})/g, (_, name: string) => {
    const value = ownValue(environment, name);
    if (value === undefined) unset.push(name);
    return value ?? '';
  });
  if (unset.length > 0) return refused(`the environment variable ${unset.join(', ')} is not set`);

  const document = parseYaml(filled);
  if (!document.ok) return refused(`it is neither YAML nor JSON: ${document.error}`);
  const config = configSchema.safeParse(document.value ?? {});
  if (config.success) return accepted(config.data);
  return refused(
    config.error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': ')).join('; '),
  );
}
