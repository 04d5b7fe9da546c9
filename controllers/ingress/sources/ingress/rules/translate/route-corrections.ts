import {
  compact,
  type Fields,
  type Json,
  type JsonObject,
  sameJson,
  unlessEmpty,
} from '../../../../../../util/json.js';
import type { Correction, CorrectionName } from '../../../../gateway/rules/corrections.js';
import type { Annotations } from './annotations.js';
import type { Path } from './paths.js';
import type { Standing } from './precedence.js';

/** Syntax that PCRE has and Go lacks: look-around, atomic groups, back-references, possessive repeats. */
const PCRE_ONLY = /\(\?(?:[=!>]|<[=!])|\\[1-9K]|[*+?]\+/;

/** What one route is made of. */
interface RouteParts {
  path: Path;
  rivals: Standing['rivals'];
  onHost: Json[];
  /** The conditions of its policies. */
  vars: Json[];
  plugins: JsonObject;
  /** The annotations as the Go controller reads them, and the fields that they would then give. */
  asWritten: { annotations: Annotations; fields: Fields };
}

/** How a route that the gateway holds may differ from ours, and why. */
export function routeCorrections({ path, rivals, onHost, vars, plugins, asWritten }: RouteParts): Correction[] {
  const corrections: Correction[] = [];
  const corrected = (name: CorrectionName, theirs?: Fields) => corrections.push({ name, kind: 'routes', theirs });
  const applied = vars.filter((condition) => !holdsNumber(condition));

  const before = matchAsWritten(path, asWritten.annotations);
  if (before) {
    // The held route may have had its trailing slash and its other conditions corrected already.
    const trimmed = before.uris.map((uri, index) =>
      index < before.uris.length - 1 ? uri.replace(/(.)\/$/, '$1') : uri,
    );
    corrected(before.name, { uris: trimmed, vars: unlessEmpty([...before.onUri, ...onHost, ...vars]) });
    corrected(before.name, { uris: before.uris, vars: unlessEmpty([...before.onUri, ...applied]) });
  }
  const onUri = path.condition ? [path.condition] : [];
  if (onHost.length > 0) corrected('WildcardHost', { vars: unlessEmpty([...onUri, ...vars]) });
  if (applied.length < vars.length) corrected('PolicyVars', { vars: unlessEmpty([...onUri, ...applied]) });

  corrected('AnnotationValues', asWritten.fields);
  if (PCRE_ONLY.test(asWritten.annotations.text('rewrite-target-regex') ?? '')) {
    corrected('RewritePattern', { plugins: unlessEmpty(compact({ ...plugins, 'proxy-rewrite': undefined })) });
  }
  if (rivals) {
    const name = rivals === 'regex' ? 'RegexPrecedence' : 'PathPrecedence';
    corrections.push({
      name,
      kind: 'routes',
      theirs: {},
      settles: ['priority', ...(path.type === 'regex' ? ['uris'] : [])],
    });
  }
  if (path.type === 'default') corrected('DefaultBackend');
  return corrections;
}

/** The Go controller hands a path to the router unchanged. This is unset where we do so too. */
function matchAsWritten(
  { type, written: { path, pathType }, uris, condition }: Path,
  annotations: Annotations,
): { name: CorrectionName; uris: string[]; onUri: Json[] } | undefined {
  if (type === 'regex') {
    return annotations.flag('use-regex')
      ? { name: 'RegexAnchor', uris, onUri: [['uri', '~~', path]] }
      : { name: 'AnnotationValues', uris: [path], onUri: [] };
  }
  const theirs = pathType === 'Prefix' ? [path, `${path.replace(/\/$/, '')}/*`] : [path];
  if (!condition && sameJson(theirs, uris)) return undefined;
  return { name: condition || path.includes('%') ? 'LiteralPath' : 'PrefixPath', uris: theirs, onUri: [] };
}

function holdsNumber(condition: Json): boolean {
  return Array.isArray(condition) ? condition.some(holdsNumber) : typeof condition === 'number';
}
