import { compact, type Fields, type Json, type JsonObject, unlessEmpty } from '../../json.js';
import type { Correction, CorrectionName } from '../../gateway/corrections.js';
import type { Annotations } from './annotations.js';
import type { Path } from './paths.js';
import type { RouteConditions } from './route-policy.js';

/** Syntax that PCRE has and Go lacks: look-around, atomic groups, back-references, possessive repeats. */
const PCRE_ONLY = /\(\?(?:[=!>]|<[=!])|\\[1-9K]|[*+?]\+/;

/** What one route is made of. */
interface RouteParts {
  path: Path;
  /** This and `priority` are as precedence left them. */
  uris: string[];
  priority: number | undefined;
  onUri: Json[];
  onHost: Json[];
  conditions: RouteConditions;
  plugins: JsonObject;
  annotations: Annotations;
}

/** How the Go controller's route would differ from ours. Of two corrections to one field, the later covers both. */
export function routeCorrections(parts: RouteParts): Correction[] {
  const { path, uris, priority, onUri, onHost, conditions, plugins, annotations } = parts;
  const corrections: Correction[] = [];
  const corrected = (name: CorrectionName, theirs?: Fields) => corrections.push({ name, kind: 'routes', theirs });

  if (priority !== conditions.priority || uris.length !== path.uris.length) {
    corrected('PathPrecedence', { priority: conditions.priority, uris: path.uris });
  }
  if (path.theirUris) corrected('PrefixPath', { uris: path.theirUris });
  if (onHost.length > 0) corrected('WildcardHost', { vars: unlessEmpty([...onUri, ...conditions.vars]) });
  if (conditions.vars.some(holdsNumber)) {
    corrected('PolicyVars', { vars: unlessEmpty([...onUri, ...conditions.vars.filter((item) => !holdsNumber(item))]) });
  }
  if (PCRE_ONLY.test(annotations.text('rewrite-target-regex') ?? '')) {
    corrected('RewritePattern', { plugins: unlessEmpty(compact({ ...plugins, 'proxy-rewrite': undefined })) });
  }
  if (path.type === 'default') corrected('DefaultBackend');
  return corrections;
}

function holdsNumber(condition: Json): boolean {
  return Array.isArray(condition) ? condition.some(holdsNumber) : typeof condition === 'number';
}
