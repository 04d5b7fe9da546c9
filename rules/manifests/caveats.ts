import { type Json, type JsonObject, sameJson } from '../json.js';
import { compareText, counted, someOf } from '../text.js';
import { type ApplyOptions, remembersLastManifest } from './apply.js';
import type { Manifest } from './parse.js';
import type { Subject } from './subject.js';
import { listOr, objectOr } from './unchecked.js';

/** What became of one object. */
export interface Application {
  subject: Subject;
  stored?: JsonObject;
  result: JsonObject;
  isRepeated: boolean;
}

interface Findings {
  applications: Application[];
  unrelated: Manifest[];
  missingNamespaces: string[];
}

/** The ways in which a plan over these manifests may not be what its reader takes it for, a sentence each. */
export function caveatsOf({ applications, unrelated, missingNamespaces }: Findings, options: ApplyOptions): string[] {
  const about = (applies: (application: Application) => boolean, caveat: string): string[] => {
    const names = applications.filter(applies).map(({ subject }) => subject.place.object ?? '');
    return names.length === 0 ? [] : [`${someOf(names)}: ${caveat}`];
  };
  const noRecord = options.fieldManager
    ? `${options.fieldManager} manages no field there, so a field that the manifest has dropped is taken to stay.`
    : 'kubectl has no record of an earlier manifest, so a field that this one has dropped is taken to stay. ' +
      'If Helm, Flux or server-side apply manages it, give --field-manager.';
  const kinds = [...new Set(unrelated.map(({ kind }) => kind))].sort(compareText);

  return [
    ...about(
      ({ subject }) => missingNamespaces.includes(subject.ref.namespace ?? ''),
      'the namespace does not exist, and has to be created first.',
    ),
    ...about(({ isRepeated }) => isRepeated, 'given more than once, and applied in order.'),
    ...about(({ stored }) => stored !== undefined && !remembersLastManifest(stored, options), noRecord),
    ...about(
      (application) => !options.isSnapshot && movesEndpoints(application),
      'Kubernetes will rewrite the EndpointSlices, and this plan uses the present ones.',
    ),
    ...(kinds.length === 0
      ? []
      : [
          `Passed over ${counted(unrelated.length, 'object')} that no controller reads: ${someOf(kinds, kinds.length, 10)}.`,
        ]),
  ];
}

function movesEndpoints({ subject, stored, result }: Application): boolean {
  const selection = (service: JsonObject | undefined): (Json | undefined)[] => {
    const { selector, ports } = objectOr(service?.spec);
    const targets = listOr(ports).map(objectOr);
    return [selector, targets.map(({ name, port, targetPort }) => [name ?? '', targetPort ?? port ?? 0])];
  };
  const [selector] = selection(result);
  return subject.kind === 'Service' && selector !== undefined && !sameJson(selection(stored), selection(result));
}
