import { reportOf } from '../../rules/fault.js';
import { SEARCH_ATTRIBUTES } from '../../rules/run.js';
import { log } from '../log.js';
import type { TemporalConfig } from './config.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';
import { isTemporalCloud } from './links.js';

const NAMES = Object.values(SEARCH_ATTRIBUTES);

/** `IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD` */
const KEYWORD = 2;

/** Asks with a query, which needs no operator rights and succeeds only once a registration has spread. */
export async function hasSearchAttributes(temporal: TemporalConnection): Promise<boolean> {
  try {
    await temporal.call((client) => client.workflow.count(NAMES.map((name) => `${name} = "-"`).join(' AND ')));
    return true;
  } catch (error) {
    if (hasCode(error, GRPC.invalidArgument) || hasCode(error, GRPC.permissionDenied)) return false;
    throw error;
  }
}

/** The command with which a person registers the attributes. Temporal Cloud has no operator service. */
export function registrationCommand({ address, namespace }: Pick<TemporalConfig, 'address' | 'namespace'>): string {
  const words = isTemporalCloud(address)
    ? ['tcld namespace search-attributes add', ...NAMES.map((name) => `--search-attribute ${name}=Keyword`)]
    : ['temporal operator search-attribute create', ...NAMES.map((name) => `--name ${name} --type Keyword`)];
  return [...words, '--namespace', namespace].join(' ');
}

let hasWarned = false;

/** Registers the attributes if they are missing and we may. Returns whether they can be used. */
export async function ensureSearchAttributes(temporal: TemporalConnection): Promise<boolean> {
  if (await hasSearchAttributes(temporal)) return true;
  const { namespace } = temporal.config;
  try {
    await temporal.call(async (_client, { operatorService }) => {
      const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
      const missing = NAMES.filter((name) => !(name in customAttributes));
      const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
      if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    });
  } catch (error) {
    const fields = { attributes: NAMES, cause: reportOf(error).message, fix: registrationCommand(temporal.config) };
    if (!hasWarned) log.warn(fields, 'cannot register the search attributes, so runs cannot be filtered by them');
    hasWarned = true;
    return false;
  }
  return hasSearchAttributes(temporal);
}
