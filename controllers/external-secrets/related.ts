import { NAMESPACES, SECRETS } from 'evenkeel';
import {
  controllerOf,
  hasFinalizer,
  type KubeReader,
  listAll,
  metadataOf,
  type Target,
  targetsOf,
} from 'evenkeel/engine';

import { secretNameOf } from './rules/child-spec.js';
import { parentNameOf } from './rules/child.js';
import { namespaceFinalizerOf } from './rules/finalizers.js';
import { childNameOf, CHILDREN, type Parent, PARENTS } from './rules/resources.js';
import { selectionOf } from './rules/selection.js';

/** Finds the parents that serve a namespace, or that make or would make an ExternalSecret or a Secret. */
export async function concernedParents(related: Target, reader: KubeReader): Promise<Target[]> {
  const { kind, name, namespace = name } = related;
  if (![NAMESPACES.kind, CHILDREN.kind, SECRETS.kind].includes(kind)) return [];
  const [parents, home] = await Promise.all([listAll(reader, PARENTS), reader.get(NAMESPACES, { name: namespace })]);
  const serves = ({ metadata, spec }: Parent): boolean => {
    const selection = selectionOf(spec);
    const isSelected = selection.ok && selection.value(namespace, home?.metadata.labels);
    return home !== undefined && (isSelected || hasFinalizer(home, namespaceFinalizerOf(metadata.name)));
  };
  if (kind === NAMESPACES.kind) return targetsOf(PARENTS, parents.filter(serves));

  // A Secret is made by the ExternalSecret that owns it, or that names it as its target.
  const secret = kind === SECRETS.kind ? await reader.get(metadataOf(SECRETS), related) : undefined;
  const owner = secret && controllerOf(secret);
  const childName = owner?.kind === CHILDREN.kind ? owner.name : name;
  const child =
    kind === CHILDREN.kind || owner
      ? await reader.get(metadataOf(CHILDREN), { namespace, name: childName })
      : undefined;
  const wants = (parent: Parent): boolean => {
    const wanted = childNameOf(parent);
    return (kind === SECRETS.kind ? secretNameOf(wanted, parent.spec?.externalSecretSpec) : wanted) === name;
  };
  const ownerName = child && parentNameOf(child);
  return targetsOf(
    PARENTS,
    parents.filter((parent) => parent.metadata.name === ownerName || (wants(parent) && serves(parent))),
  );
}
