import type { LRUCache } from 'lru-cache';

import type { KubeClient } from '../../../engine/clients/kubernetes/client.js';
import type { Portion } from '../../../engine/rules/portion.js';
import type { WriteWars } from '../../../engine/rules/write-war.js';
import type { Situation } from '../rules/fan-out.js';
import type { Site } from '../rules/namespace-plan.js';
import { PARENTS } from '../rules/resources.js';
import { revisionOf } from '../rules/revision.js';
import type { IncurableDrift } from './incurable-drift.js';
import type { View } from './sites.js';

/** What the steps of a fan-out share within one worker. */
export interface FanOutContext {
  kube: KubeClient;
  defaultLimit: Portion | undefined;
  incurable: IncurableDrift;
  wars: WriteWars;
  /**
   * What each pass under way has read, for its next batch. Without it every batch would list the whole cluster. A
   * batch that finds nothing here, on another worker or after a failure, reads again.
   */
  readings: LRUCache<string, Site[]>;
}

/** What the steps of one pass tell each other. */
export interface FanOut {
  name: string;
  /** Of the parent, when the pass began. */
  revision: string;
  view: View;
}

/** The parent is not the one that the pass began with. */
export const SUPERSEDED = 'superseded';

export async function readSituation(
  context: FanOutContext,
  { name, revision }: FanOut,
): Promise<Situation | typeof SUPERSEDED> {
  const parent = await context.kube.get(PARENTS, { name });
  if (revisionOf(parent) !== revision) return SUPERSEDED;
  return {
    parentName: name,
    parent,
    defaultLimit: context.defaultLimit,
    isIncurable: context.incurable.has,
    now: Date.now(),
  };
}
