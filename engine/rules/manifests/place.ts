import { truncate } from '../../../util/text.js';
import { Fault } from '../fault.js';

/** Where an object was written. */
export interface Place {
  file: string;
  /** Counted from 1, empty documents included. */
  document: number;
  line: number;
  /** Its path inside the document, when that is a List. */
  item?: Path;
  /** `Ingress shop/store`, once that is known. */
  object?: string;
}

export type Path = readonly PropertyKey[];

/** What is wrong with one field. It never quotes the value, which may be a secret. */
export interface FieldError {
  path: Path;
  message: string;
}

const ERRORS_SHOWN = 5;

function describePlace({ file, document, line, item = [], object }: Place): string {
  const inList = item.length > 0 ? `, ${formatPath(item)}` : '';
  return `${file}:${line}: document ${document}${inList}${object ? ` (${object})` : ''}`;
}

export function invalidManifest(place: Place, ...errors: FieldError[]): Fault {
  const shown = errors
    .slice(0, ERRORS_SHOWN)
    .map(({ path, message }) => (path.length > 0 ? `${formatPath(path)}: ${message}` : message));
  if (errors.length > shown.length) shown.push(`And ${errors.length - shown.length} more`);
  return invalidInput(`${describePlace(place)}: ${shown.join('. ')}`);
}

export function invalidInput(message: string): Fault {
  return new Fault({ reason: 'InvalidManifest', message });
}

/** `spec.rules[0].host`, or `metadata.labels["example.com/tier"]`. */
function formatPath(path: Path): string {
  const segments = path.map((key) => {
    if (typeof key !== 'string') return `[${String(key)}]`;
    if (/^[\w-]+$/.test(key)) return `.${key}`;
    // A missing space turns `{password:hunter2}` into one key, so a key is cut where a name would end.
    return `[${JSON.stringify(key.replace(/[^\w./-].*/s, '…'))}]`;
  });
  return truncate(segments.join('').replace(/^\./, ''), 300);
}
