import { LiveReader } from '../../engine/clients/kubernetes/live-reader.js';
import type { KubeReader } from '../../engine/clients/kubernetes/reader.js';
import { dryRunOn } from '../../engine/clients/manifests/dry-run.js';
import { readSourceFiles } from '../../engine/clients/manifests/files.js';
import { EMPTY_CLUSTER } from '../../engine/clients/manifests/overlay-reader.js';
import { type Overlay, overlayOf, type OverlayOptions } from '../../engine/clients/manifests/overlay.js';
import { publishedSchemas } from '../../engine/clients/manifests/published-schemas.js';
import { excusingSecrets, SnapshotReader } from '../../engine/clients/manifests/snapshot-reader.js';
import { Definitions } from '../../engine/rules/manifests/definitions.js';
import { type Manifest, parseManifests } from '../../engine/rules/manifests/parse.js';
import { invalidInput } from '../../engine/rules/manifests/place.js';
import type { Controller } from '../../engine/worker/controller.js';
import { WATCH_NAMESPACES } from '../../engine/worker/flags.js';
import type { Settings } from '../../engine/worker/settings.js';
import { packagePath } from '../../sandbox/paths.js';
import { someOf } from '../../util/text.js';
import { NAMESPACE } from '../options.js';
import { APPLY_AS, BASE, FILENAME, OFFLINE, RECURSIVE } from './flags.js';

/** The cluster that a plan is made for: the live one, manifests over it, or manifests alone. */
export interface PlannedCluster extends Overlay {
  /** The cluster without the manifests. It is unset when there are none. */
  stored?: KubeReader;
  defaultNamespace: string;
}

type Backend = Pick<OverlayOptions, 'below' | 'defaultNamespace' | 'installedSchema' | 'dryRun'>;

/** @param excusesSecrets Whether the caller can go on past a Secret that it may not read. */
export async function plannedCluster(
  settings: Settings,
  controllers: Controller[],
  { excusesSecrets = false } = {},
): Promise<PlannedCluster> {
  const [paths, basePaths] = [settings.get(FILENAME), settings.get(BASE)];
  const [offline, recursive] = [settings.get(OFFLINE), settings.get(RECURSIVE)];
  // The files are read first, so that a bad file is reported whether or not the cluster answers.
  const manifests = paths && (await readManifests(paths, recursive));
  const base = basePaths && parseManifests(await readSourceFiles(basePaths, { recursive, mayBeEmpty: true }));
  const backend = await (offline ? offlineBackend(settings) : liveBackend(settings, excusesSecrets));
  const defaultNamespace = settings.get(NAMESPACE) ?? backend.defaultNamespace;
  if (!manifests) return { reader: backend.below, defaultNamespace, removed: [], notes: [] };

  const options = {
    ...backend,
    known: controllers.flatMap(({ kinds, related }) => [...kinds.map(({ resource }) => resource), ...related]),
    defaultNamespace,
    isSnapshot: offline,
    fieldManager: settings.get(APPLY_AS),
  };
  // Offline, the base is the cluster, and its objects are older than any that the files add.
  const stored =
    offline && base
      ? (await overlayOf(base, { ...options, now: new Date(0) })).reader
      : new SnapshotReader(backend.below);
  const overlay = await overlayOf(manifests, { ...options, below: stored, base, now: new Date() });
  const emptyBase = base?.length === 0 ? ['--base has no objects, so none is planned as deleted.'] : [];
  return { ...overlay, notes: [...emptyBase, ...overlay.notes], stored, defaultNamespace };
}

async function readManifests(paths: string[], recursive: boolean): Promise<Manifest[]> {
  const files = await readSourceFiles(paths, { recursive });
  const manifests = parseManifests(files);
  // A renderer that failed in a pipe must not pass for a pull request that changes nothing.
  if (manifests.length === 0) throw invalidInput(`${someOf(files.map(({ name }) => name))}: no objects to plan`);
  return manifests;
}

async function liveBackend(settings: Settings, excusesSecrets: boolean): Promise<Backend> {
  const { connectToKubernetes } = await import('../../engine/worker/connections.js');
  const reader = new LiveReader(connectToKubernetes(settings));
  return {
    below: excusesSecrets ? excusingSecrets(reader) : reader,
    defaultNamespace: reader.connection.defaultNamespace,
    installedSchema: publishedSchemas(reader),
    dryRun: dryRunOn(reader.connection),
  };
}

/** With no server to ask, defaults come from the sandbox's CRDs, which have all those that a controller reads. */
async function offlineBackend(settings: Settings): Promise<Backend> {
  const definitions = new Definitions(await readManifests([packagePath('sandbox', 'crds')], true));
  return {
    below: { ...EMPTY_CLUSTER, watched: settings.get(WATCH_NAMESPACES) },
    defaultNamespace: 'default',
    installedSchema: (resource) => Promise.resolve(definitions.schemaOf(resource)),
  };
}
