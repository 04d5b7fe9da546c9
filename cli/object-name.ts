import type { KubeReader } from '../engine/clients/kubernetes/reader.js';
import { Fault } from '../engine/rules/fault.js';
import { isDnsLabel, isDnsSubdomain } from '../engine/rules/kubernetes/names.js';
import type { KubeObject } from '../engine/rules/kubernetes/object.js';
import { describeTarget, keyOf, type ObjectRef, refOf, type Target, targetOf } from '../engine/rules/kubernetes/ref.js';
import { metadataOf, qualifiedName } from '../engine/rules/kubernetes/resource.js';
import type { Controller, NamedKind, ReconciledKind } from '../engine/worker/controller.js';
import { kindsOf } from '../engine/worker/installation.js';
import { closest } from '../util/suggest.js';
import { quote, someOf } from '../util/text.js';
import { usageError } from './errors.js';

/** A kind whose objects have runs, with its controller. */
export type Kind = ReconciledKind & { controller: Controller };

/** An object as it was typed. It has a namespace only if one was given. */
export interface ObjectName<K extends NamedKind = Kind> extends ObjectRef {
  kind: K;
}

/** Where to look for a namespaced object: `-n`, `-A`, and failing both, the namespace of the kubeconfig's context. */
export interface NamespaceOptions {
  namespace: string | undefined;
  allNamespaces: boolean;
  defaultNamespace: string;
}

export function kindsIn(controllers: readonly Controller[]): Kind[] {
  return controllers.flatMap((controller) => controller.kinds.map((kind) => ({ ...kind, controller })));
}

/** The kinds that have no runs, but that `describe` takes. */
export function relatedKindsIn(controllers: readonly Controller[]): NamedKind[] {
  const reconciled = controllers.flatMap(kindsOf);
  return controllers
    .flatMap(({ describes = [] }) => describes)
    .filter(({ resource }) => !reconciled.includes(resource.kind));
}

/** Takes what kubectl takes: the kind, its plural or a short name, with or without the group, in any letter case. */
export function parseKind(word: string, controllers: readonly Controller[]): Kind {
  const kinds = kindsIn(controllers);
  const found = kinds.find((kind) => spellingsOf(kind).includes(word.toLowerCase()));
  if (found) return found;
  const guess = closest(word, kinds.flatMap(spellingsOf));
  const choices = kinds.map(({ resource }) => resource.kind.toLowerCase()).join(', ');
  throw usageError(
    `${quote(word)} is not a kind that Evenkeel reconciles` + (guess ? `. Did you mean ${guess}?` : ` (${choices})`),
  );
}

/** Reads `kind/name`, `kind name`, or `kind/namespace/name`, which is how workflow IDs and our tables name an object. */
export function parseObjectName(words: readonly string[], controllers: readonly Controller[]): ObjectName {
  return nameIn(words, parseKind(kindWordIn(words), controllers));
}

/** Reads the name of an object of one of these kinds. It returns nothing if the words name another kind. */
export function parseNameAmong(
  words: readonly string[],
  kinds: readonly NamedKind[],
): ObjectName<NamedKind> | undefined {
  const kind = kinds.find((each) => spellingsOf(each).includes(kindWordIn(words).toLowerCase()));
  return kind && nameIn(words, kind);
}

function kindWordIn([first = '']: readonly string[]): string {
  return first.split('/')[0] ?? '';
}

function nameIn<K extends NamedKind>(words: readonly string[], kind: K): ObjectName<K> {
  const [kindWord = '', ...path] = words.flatMap((word) => word.split('/'));
  const name = path.pop();
  const namespace = path.pop();
  if (!name) throw usageError(`which ${kind.resource.kind}? Name it as ${kindWord}/NAME`);
  if (path.length > 0 || words.length > 2) throw usageError('name one object, as KIND/NAME or KIND NAME');
  if (!isDnsSubdomain(name.toLowerCase())) throw usageError(`${quote(name)} is not a Kubernetes object name`);
  if (namespace === undefined) return { kind, name };
  if (!kind.resource.namespaced) throw usageError(`a ${kind.resource.kind} has no namespace`);
  if (!isDnsLabel(namespace)) throw usageError(`${quote(namespace)} is not a namespace name`);
  return { kind, name, namespace };
}

/** Settles the namespace. The object need not exist, and only `-A` reads the cluster. */
export async function resolveTarget(
  named: ObjectName<NamedKind>,
  where: NamespaceOptions,
  reader: KubeReader,
): Promise<Target> {
  const { name, kind } = named;
  const { resource } = kind;
  if (!resource.namespaced) return { kind: resource.kind, name };
  if (named.namespace && where.namespace && named.namespace !== where.namespace) {
    throw usageError(`the object is named in namespace ${named.namespace}, but -n says ${where.namespace}`);
  }
  if (named.namespace || !where.allNamespaces) {
    return { kind: resource.kind, name, namespace: named.namespace ?? where.namespace ?? where.defaultNamespace };
  }
  const matches = (await listRefs(kind, reader)).filter((ref) => ref.name === name);
  const [match] = matches;
  if (!match) throw await noSuchObject(kind, { kind: resource.kind, name }, reader);
  if (matches.length === 1) return targetOf(resource.kind, match);
  throw usageError(`there are several of that name (${someOf(matches.map(keyOf))}): choose one with -n`);
}

/** Reads an object's metadata, or throws {@link noSuchObject}. */
export async function requireObject(kind: Kind, target: Target, reader: KubeReader): Promise<KubeObject> {
  const object = await reader.get(metadataOf(kind.resource), target);
  if (!object) throw await noSuchObject(kind, target, reader);
  return object;
}

/** The error for a missing object, which suggests one with a similar name or in another namespace. */
export async function noSuchObject(kind: NamedKind, target: Target, reader: KubeReader): Promise<Fault> {
  if (!(await reader.serves(kind.resource))) {
    const message = `the CRD ${qualifiedName(kind.resource)} is not installed in this cluster`;
    return new Fault({ reason: 'NotInstalled', message });
  }
  // Someone who may read one namespace may be unable to list the others.
  const refs = await listRefs(kind, reader)
    .catch(() => listRefs(kind, reader, target.namespace))
    .catch(() => []);
  const name = closest(target.name, new Set(refs.map((ref) => ref.name)));
  const namesakes = refs.filter((ref) => ref.name === name);
  const guess = namesakes.find(({ namespace }) => namespace === target.namespace) ?? namesakes[0];
  return new Fault({
    reason: 'NotFound',
    message: `there is no ${describeTarget(target)}`,
    fix: guess && `Did you mean ${nameOf(targetOf(target.kind, guess))}?`,
  });
}

/** How output names an object, in a form that every command takes back. */
export function nameOf(target: Target): string {
  return `${target.kind.toLowerCase()}/${keyOf(target)}`;
}

async function listRefs({ resource }: NamedKind, reader: KubeReader, namespace?: string): Promise<ObjectRef[]> {
  const refs: ObjectRef[] = [];
  for await (const page of reader.pages(metadataOf(resource), { namespace })) {
    refs.push(...page.map(({ metadata }) => refOf(metadata)));
  }
  return refs;
}

function spellingsOf({ resource, shortNames = [] }: NamedKind): string[] {
  const { kind, plural, group, version } = resource;
  const names = [kind.toLowerCase(), plural, ...shortNames];
  return names.flatMap((name) => [name, `${name}.${group}`, `${name}.${version}.${group}`]);
}
