import { LRUCache } from 'lru-cache';

import { digestOf } from '../../../engine/rules/digest.js';
import { driftOf, managedPart, type Template } from '../rules/child.js';
import type { Child } from '../rules/resources.js';

/**
 * Remembers children that came back from our own write different from what was sent, which is a mutating webhook's
 * doing. Writing them again would change nothing, or loop. Forgetting one costs one more write.
 */
export class IncurableDrift {
  readonly #digests = new LRUCache<string, string>({ maxSize: 100_000, sizeCalculation: () => 1, ttl: 24 * 3_600_000 });

  noteWritten(template: Template, stored: Child): void {
    if (driftOf(template, stored).length > 0) this.#digests.set(stored.metadata.uid ?? '', digest(template, stored));
  }

  readonly has = (template: Template, child: Child): boolean => {
    const remembered = this.#digests.get(child.metadata.uid ?? '');
    return remembered !== undefined && remembered === digest(template, child);
  };
}

function digest(template: Template, child: Child): string {
  return digestOf(template, managedPart(template, child));
}
