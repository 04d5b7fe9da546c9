import type { KubeClient, Portion, WriteWars } from 'evenkeel/engine';
import type { LRUCache } from 'lru-cache';

import { revisionOf } from '../rules/annotations.js';
import type { ParentInputs } from '../rules/decision.js';
import type { NamespaceState } from '../rules/namespace-plan.js';
import { PARENTS } from '../rules/resources.js';
import type { View } from './read.js';
import type { WebhookMutations } from './webhook-mutations.js';

/** The steps of all fan-outs in one worker share this. */
export interface FanOutContext {
  kube: KubeClient;
  defaultLimit: Portion | undefined;
  mutations: WebhookMutations;
  wars: WriteWars;
  /**
   * Keeps what each running pass has read, so that its batches need not list the cluster again. A batch that finds
   * nothing here, on another worker or after a failure, reads for itself.
   */
  readings: LRUCache<string, NamespaceState[]>;
}

/** The steps of one pass hand this to each other. */
export interface FanOut {
  name: string;
  /** The parent had this revision when the pass began. */
  revision: string;
  view: View;
}

/** A step returns this when the parent has changed since the pass began. */
export const SUPERSEDED = 'superseded';

export async function rereadParent(
  { kube, defaultLimit, mutations }: FanOutContext,
  { name, revision }: FanOut,
): Promise<ParentInputs | typeof SUPERSEDED> {
  const parent = await kube.get(PARENTS, { name });
  if (revisionOf(parent) !== revision) return SUPERSEDED;
  const { watched } = kube;
  return { parentName: name, parent, watched, defaultLimit, isMutatedByWebhook: mutations.has, now: Date.now() };
}
