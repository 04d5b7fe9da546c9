import { distinct } from '../../../util/collections.js';
import type { JsonObject } from '../../../util/json.js';
import { compareText, counted, someOf } from '../../../util/text.js';
import type { ApplyOptions } from './apply.js';
import type { KnownManifest } from './known-manifest.js';
import type { Manifest } from './parse.js';

/** The result of applying one object's manifests. */
export interface ApplyResult {
  subject: KnownManifest;
  stored?: JsonObject;
  result: JsonObject;
  isRepeated: boolean;
  /** The stored object has no record of its last manifest. */
  lacksLastApplied: boolean;
  /** Set when there is an API server, and it gave no dry run. With `unreadable`, it did not give `stored` either. */
  unasked?: 'no dry run' | 'unreadable';
  /** Which pods a Service's planned EndpointSlices were derived from. */
  endpoints?: 'present pods' | 'unknown pods';
}

interface Findings {
  applications: ApplyResult[];
  unrelated: Manifest[];
  unwatched: KnownManifest[];
  missingNamespaces: string[];
}

/** Gives one sentence for each assumption that the plan makes about these manifests. */
export function notesOf(findings: Findings, options: ApplyOptions): string[] {
  const { applications, unrelated, unwatched, missingNamespaces } = findings;
  const about = (applies: (application: ApplyResult) => boolean, note: string): string[] => {
    const names = applications.filter(applies).map(({ subject }) => subject.place.object ?? '');
    return names.length === 0 ? [] : [`${someOf(names)}: ${note}`];
  };
  const noRecord = options.fieldManager
    ? `${options.fieldManager} manages no field there, so a field that the manifest has dropped is taken to stay.`
    : 'kubectl has no record of an earlier manifest, so a field that this one has dropped is taken to stay. ' +
      'If Helm, Flux or server-side apply manages it, give --field-manager or --base.';
  const unasked = applications.filter((each) => each.unasked).length;
  const kinds = distinct(unrelated.map(({ kind }) => kind)).sort(compareText);
  const namespaces = distinct(unwatched.flatMap(({ ref }) => ref.namespace ?? []));

  return [
    ...about(
      ({ subject }) => missingNamespaces.includes(subject.ref.namespace ?? ''),
      'the namespace does not exist, and has to be created first.',
    ),
    ...about(({ isRepeated }) => isRepeated, 'given more than once, and applied in order.'),
    ...about(({ lacksLastApplied }) => lacksLastApplied, noRecord),
    ...about(({ unasked }) => unasked === 'unreadable', 'the stored Secret may not be read, so it counts as changed.'),
    ...about(
      ({ endpoints }) => endpoints === 'present pods',
      'the endpoints are those of the pods that run now. Workloads among the files may start others.',
    ),
    ...about(
      ({ endpoints }) => endpoints === 'unknown pods',
      'the pods that it selects could not be listed, so it is taken to keep its present endpoints.',
    ),
    ...unlessNone(
      unasked,
      (objects) => `The API server gave no dry run of ${objects}, so admission and CEL rules were not checked.`,
    ),
    ...unlessNone(
      unrelated.length,
      (objects) => `Passed over ${objects} that no controller reads: ${someOf(kinds, kinds.length, 10)}.`,
    ),
    ...unlessNone(
      unwatched.length,
      (objects) => `Passed over ${objects} outside --watch-namespaces, in ${someOf(namespaces)}.`,
    ),
  ];
}

function unlessNone(count: number, note: (objects: string) => string): string[] {
  return count === 0 ? [] : [note(counted(count, 'object'))];
}
