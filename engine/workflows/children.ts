import type { Workflow } from '@temporalio/workflow';

import { counted } from '../../util/text.js';
import type { ChildrenActivities } from '../declarative/activities.js';
import { batchOf } from '../rules/batch.js';
import { parseKey, targetOf } from '../rules/kubernetes/ref.js';
import { converged, type Outcome } from '../rules/outcome.js';
import { MAX_SCOPE_KEYS } from '../rules/wake.js';
import { defineWorkflow } from './define.js';
import type { Pass } from './pass.js';

/** The whole pass of a controller made with `defineController`. A pass with custom steps calls this among them. */
export async function applyChildren<Activities, Memory>(pass: Pass<Activities, Memory>): Promise<Outcome> {
  for (;;) {
    const { outcome, changes } = await pass
      .long<ChildrenActivities>('compare and write the children')
      .applyChildren({ parent: pass.object });
    pass.record(changes);
    if (outcome) return outcome;
  }
}

/** The workflows of such a controller: one for each parent, and the one that serves a burst. */
export function childrenWorkflows(parent: { controller: string; kind: string; namespaced: boolean }): {
  own: Workflow;
  batch: Workflow;
} {
  const { controller, kind } = parent;
  return {
    own: defineWorkflow({ ...parent, pass: applyChildren }),
    batch: defineWorkflow({
      controller,
      kind: batchOf(kind).kind,
      namespaced: false,
      pass: (pass: Pass<ChildrenActivities>) => batchPass(pass, kind),
    }),
  };
}

/** A batch never waits or retries for one parent. It hands that parent to its own run. */
async function batchPass(pass: Pass<ChildrenActivities>, kind: string): Promise<Outcome> {
  const counts = { served: 0, handedOver: 0 };
  const serve = async (keys: string[]): Promise<void> => {
    counts.served += keys.length;
    for (let queue = keys; queue.length > 0;) {
      const parents = queue.slice(0, MAX_SCOPE_KEYS);
      const { written, unconverged, left } = await pass
        .long(`write the children of ${counted(parents.length, kind)}`)
        .applyChildrenOfMany({ parents });
      pass.record(written.flatMap(({ changes }) => changes));
      const requests = unconverged.map((key) => ({
        target: targetOf(kind, parseKey(key)),
        causes: ['it did not converge in a batch'],
      }));
      await pass.wake(`hand ${counted(unconverged.length, kind)} to their own runs`, requests);
      counts.handedOver += unconverged.length;
      queue = [...left, ...queue.slice(MAX_SCOPE_KEYS)];
    }
  };
  const serveAll = async (after?: string): Promise<void> => {
    const { parents, isLast } = await pass.long(`list every ${kind}`).listParents({ after });
    await serve(parents);
    if (!isLast) await serveAll(parents.at(-1));
  };
  await (pass.scope.everything ? serveAll() : serve(pass.scope.keys));
  return converged(`looked at ${counted(counts.served, kind)}, and handed ${counts.handedOver} to their own runs`);
}
