import type { KubeReader } from '../../../engine/clients/kubernetes/reader.js';
import { groupBy } from '../../../engine/rules/collections.js';
import { heldDeletions } from '../../../engine/rules/guard.js';
import type { HealthReport } from '../../../engine/rules/health.js';
import { parentNameOf } from '../rules/child.js';
import { fanOutHealth } from '../rules/health.js';
import { childNameOf, CHILDREN, PARENTS, readinessOf } from '../rules/resources.js';
import type { Selectors } from '../rules/selection.js';
import { isDeleting } from '../../../engine/rules/kubernetes/object.js';
import { keyOf } from '../../../engine/rules/kubernetes/ref.js';
import { readNamespaces } from './sites.js';

/** Judges every parent, or `only` one. Specs can be large, so no page is kept. */
export async function judgeFanOuts(reader: KubeReader, only?: string): Promise<HealthReport> {
  const parents: { name: string; childName: string; selectors: Selectors | undefined }[] = [];
  for await (const page of reader.pages(PARENTS, { name: only })) {
    for (const parent of page) {
      const { namespaceSelector, namespaceSelectors, namespaces } = parent.spec ?? {};
      const isLeaving = isDeleting(parent) || heldDeletions(parent) !== undefined;
      const selectors = isLeaving ? undefined : { namespaceSelector, namespaceSelectors, namespaces };
      parents.push({ name: parent.metadata.name, childName: childNameOf(parent), selectors });
    }
  }
  if (parents.length === 0) return { objects: [], unknown: [] };

  const failing: { parent: string; key: string }[] = [];
  for await (const page of reader.pages(CHILDREN, { name: only && parents[0]?.childName })) {
    for (const child of page.filter((each) => readinessOf(each) === 'False')) {
      failing.push({ parent: parentNameOf(child) ?? '', key: keyOf(child.metadata) });
    }
  }
  const byParent = groupBy(failing, ({ parent }) => parent);
  const namespaces = new Map((await readNamespaces(reader)).map(({ metadata }) => [metadata.name, metadata]));
  const objects = parents.map((parent) =>
    fanOutHealth({ ...parent, namespaces, failing: byParent.get(parent.name)?.map(({ key }) => key) ?? [] }),
  );
  return { objects: objects.filter(({ findings }) => findings.length > 0), unknown: [] };
}
