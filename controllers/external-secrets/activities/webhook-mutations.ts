import { LRUCache } from 'lru-cache';

import { digestOf } from '../../../util/digest.js';
import { type ChildTemplate, driftOf, managedPart } from '../rules/child.js';
import type { Child } from '../rules/resources.js';

/**
 * Remembers the children that a mutating webhook changed as we wrote them. Writing one again would change nothing, or
 * would start a loop. If we forget one, that costs one more write.
 */
export class WebhookMutations {
  readonly #digests = new LRUCache<string, string>({ maxSize: 100_000, sizeCalculation: () => 1, ttl: 24 * 3_600_000 });

  noteWritten(template: ChildTemplate, stored: Child): void {
    if (driftOf(template, stored).length > 0) this.#digests.set(stored.metadata.uid ?? '', digest(template, stored));
  }

  readonly has = (template: ChildTemplate, child: Child): boolean => {
    const remembered = this.#digests.get(child.metadata.uid ?? '');
    return remembered !== undefined && remembered === digest(template, child);
  };
}

function digest(template: ChildTemplate, child: Child): string {
  return digestOf(template, managedPart(template, child));
}
