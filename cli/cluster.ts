import { Registry } from 'prom-client';

import { KubeClient } from '../engine/clients/kubernetes/client.js';
import type { KubeReader } from '../engine/clients/kubernetes/reader.js';
import type { KubeObject } from '../engine/rules/kubernetes/object.js';
import { type Target, targetOf } from '../engine/rules/kubernetes/ref.js';
import { metadataOf } from '../engine/rules/kubernetes/resource.js';
import type { ObjectPlan } from '../engine/rules/plan.js';
import { connectToKubernetes } from '../engine/worker/connections.js';
import type { Reconciler } from '../engine/worker/controller.js';
import { isInstalled, selectControllers } from '../engine/worker/installation.js';
import type { Settings } from '../engine/worker/settings.js';
import { type Kind, kindsIn, parseKind, parseObjectName, resolveTarget } from './object-name.js';
import { namespaceOptionsOf } from './options.js';

/** The object that a command is about. It may not exist. */
export interface Subject {
  kube: KubeClient;
  kind: Kind;
  target: Target;
}

export function openCluster(settings: Settings): KubeClient {
  return new KubeClient(connectToKubernetes(settings));
}

export async function findSubject(settings: Settings, words: string[]): Promise<Subject> {
  const named = parseObjectName(words, settings.program.controllers);
  const kube = openCluster(settings);
  const target = await resolveTarget(named, namespaceOptionsOf(settings, kube.connection.defaultNamespace), kube);
  return { kube, kind: named.kind, target };
}

export function loadReconciler({ controller }: Pick<Kind, 'controller'>, settings: Settings): Promise<Reconciler> {
  return controller.load(settings, new Registry());
}

/** The object's own plan, and those of the objects that it writes for. */
export async function plansFor(reconciler: Reconciler, { kube, target }: Subject): Promise<ObjectPlan[]> {
  const plans: ObjectPlan[] = [];
  for await (const plan of reconciler.plan({ reader: kube, only: target })) plans.push(plan);
  return plans;
}

/** The one kind that was typed, or else those of the controllers that `--controllers` selects. */
export function selectKinds(settings: Settings, word: string | undefined): Kind[] {
  const controllers = selectControllers(settings);
  return word === undefined ? kindsIn(controllers) : [parseKind(word, controllers)];
}

export async function installedAmong(kinds: Kind[], reader: KubeReader): Promise<Kind[]> {
  const installed = await Promise.all(
    kinds.map(
      async ({ controller, resource, optional }) =>
        (await isInstalled(controller, reader)) && (!optional || reader.serves(resource)),
    ),
  );
  return kinds.filter((_kind, index) => installed[index]);
}

/** The metadata of every object of these kinds. A namespace narrows only the kinds that have one. */
export async function* objectsOf(
  kinds: Kind[],
  reader: KubeReader,
  namespace: string | undefined,
): AsyncIterable<{ kind: Kind; target: Target; object: KubeObject }> {
  for (const kind of kinds) {
    for await (const page of reader.pages(metadataOf(kind.resource), { namespace })) {
      yield* page.map((object) => ({ kind, target: targetOf(kind.resource.kind, object.metadata), object }));
    }
  }
}
