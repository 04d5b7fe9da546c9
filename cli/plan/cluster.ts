import { LiveReader } from '../../clients/kubernetes/live-reader.js';
import type { KubeReader } from '../../clients/kubernetes/reader.js';
import { readSourceFiles } from '../../clients/manifests/files.js';
import { EMPTY_CLUSTER } from '../../clients/manifests/overlay-reader.js';
import { overlayOf } from '../../clients/manifests/overlay.js';
import { publishedSchemas } from '../../clients/manifests/published-schemas.js';
import type { Resource } from '../../rules/kubernetes/resource.js';
import { Definitions } from '../../rules/manifests/definitions.js';
import { type Manifest, parseManifests } from '../../rules/manifests/parse.js';
import { invalidInput } from '../../rules/manifests/place.js';
import type { Schema } from '../../rules/manifests/schema.js';
import { someOf } from '../../rules/text.js';
import { packagePath } from '../../sandbox/paths.js';
import type { Controller } from '../../worker/controller.js';
import type { Settings } from '../../worker/settings.js';
import { NAMESPACE } from '../options.js';
import { FIELD_MANAGER, FILENAME, OFFLINE, RECURSIVE } from './flags.js';

/** The cluster that a plan is made for: the live one, manifests over it, or manifests alone. */
export interface PlannedCluster {
  reader: KubeReader;
  /** What lies under the manifests, if there are any. */
  stored?: KubeReader;
  defaultNamespace: string;
  notes: string[];
}

interface Base {
  reader: KubeReader;
  defaultNamespace: string;
  installedSchema: (resource: Resource) => Promise<Schema | undefined>;
}

export async function plannedCluster(settings: Settings, controllers: Controller[]): Promise<PlannedCluster> {
  const paths = settings.get(FILENAME);
  const offline = settings.get(OFFLINE);
  // First, so that a bad file is reported whether or not the cluster answers.
  const manifests = paths && (await readManifests(paths, settings.get(RECURSIVE)));
  const base = await (offline ? nothing() : live(settings));
  const defaultNamespace = settings.get(NAMESPACE) ?? base.defaultNamespace;
  if (!manifests) return { reader: base.reader, defaultNamespace, notes: [] };

  const overlay = await overlayOf(manifests, {
    below: base.reader,
    known: controllers.flatMap(({ kinds, related }) => [...kinds.map(({ resource }) => resource), ...related]),
    installedSchema: base.installedSchema,
    defaultNamespace,
    isSnapshot: offline,
    fieldManager: settings.get(FIELD_MANAGER),
    now: new Date(),
  });
  return { ...overlay, stored: base.reader, defaultNamespace };
}

async function readManifests(paths: string[], recursive: boolean): Promise<Manifest[]> {
  const files = await readSourceFiles(paths, { recursive });
  const manifests = parseManifests(files);
  // A renderer that failed in a pipe must not pass for a pull request that changes nothing.
  if (manifests.length === 0) throw invalidInput(`${someOf(files.map(({ name }) => name))}: no objects to plan`);
  return manifests;
}

async function live(settings: Settings): Promise<Base> {
  const { connectToKubernetes } = await import('../../worker/connections.js');
  const reader = new LiveReader(connectToKubernetes(settings));
  return { reader, defaultNamespace: reader.connection.defaultNamespace, installedSchema: publishedSchemas(reader) };
}

/** With no server to ask, defaults come from the sandbox's CRDs, which have all those that a controller reads. */
async function nothing(): Promise<Base> {
  const definitions = new Definitions(await readManifests([packagePath('sandbox', 'crds')], true));
  return {
    reader: EMPTY_CLUSTER,
    defaultNamespace: 'default',
    installedSchema: (resource) => Promise.resolve(definitions.schemaOf(resource)),
  };
}
