import { isDeepStrictEqual } from 'node:util';

import { retryOnConflict } from '../../engine/clients/kubernetes/client.js';
import { Fault } from '../../engine/rules/fault.js';
import { APPROVAL, approvalOf, invalidLimit } from '../../engine/rules/guard.js';
import type { KubeObject } from '../../engine/rules/kubernetes/object.js';
import { metadataOf } from '../../engine/rules/kubernetes/resource.js';
import { pauseOf } from '../../engine/rules/pause.js';
import type { Reconciler } from '../../engine/worker/controller.js';
import type { Settings } from '../../engine/worker/settings.js';
import { counted } from '../../util/text.js';
import { findSubject, loadReconciler, plansFor, type Subject } from '../cluster.js';
import { usageError } from '../errors.js';
import { type HeldDeletion, heldDeletionsIn } from '../held-deletions.js';
import { nameOf, requireObject } from '../object-name.js';
import { confirm, type Consent, show, showProposal } from '../output.js';
import { type Line, styled, table } from '../terminal.js';

interface Held {
  object: KubeObject;
  deletions: HeldDeletion[];
}

export async function approve(settings: Settings, words: string[], { yes, dryRun }: Consent): Promise<void> {
  const subject = await findSubject(settings, words);
  const { kube, kind, target } = subject;
  const reconciler = await loadReconciler(kind, settings);
  const [writer] = (await reconciler.writersOf?.(target, kube)) ?? [];
  if (writer) throw usageError(`its deletions are guarded by another object: run "evenkeel approve ${nameOf(writer)}"`);

  const shown = await readHeld(reconciler, subject);
  const { deletions } = shown;
  const what = counted(deletions.length, 'deletion');
  const finish = (approved: boolean, ...lines: Line[]): void =>
    show(settings, { object: target, deletions, approved }, () => lines);
  if (deletions.length === 0) {
    finish(false, `The guard holds no deletion of ${nameOf(target)}.`);
    return;
  }

  const rows = deletions.map(({ kind, name, detail = '' }) => [styled('red', `  - ${kind} ${name}`), detail]);
  showProposal(settings, [`The guard holds ${what} of ${nameOf(target)}:`, ...table(rows)]);
  if (dryRun) {
    finish(false);
    return;
  }
  if (!yes) await confirm(`Approve ${what}?`);

  await retryOnConflict(async () => {
    // The question may have been on the screen for an hour.
    const current = await readHeld(reconciler, subject);
    if (!isSame(shown, current)) {
      const message = 'the object or its deletions changed in the meantime, so nothing was approved';
      throw new Fault({ reason: 'Changed', message, fix: 'Run the command again to see them.' });
    }
    const keys = deletions.map(({ key, name }) => key ?? name);
    const annotations = { [APPROVAL]: approvalOf(current.object, keys) };
    await kube.patchMetadata(metadataOf(kind.resource), current.object, { annotations });
  });
  finish(true, `Approved ${what}.`);
}

/** The object is read first: if it changes under the plan, the approval's precondition fails. */
async function readHeld(reconciler: Reconciler, subject: Subject): Promise<Held> {
  const { kube, kind, target } = subject;
  const object = await requireObject(kind, target, kube);
  const invalid = invalidLimit(object);
  if (invalid) throw new Fault(invalid);
  if (pauseOf(object, Date.now())) {
    const fix = `Run "evenkeel resume ${nameOf(target)}" first: the guard stays shut.`;
    throw new Fault({ reason: 'Paused', message: `${nameOf(target)} is paused`, fix });
  }

  const plans = await plansFor(reconciler, subject);
  const unknown = plans.find((plan) => plan.unknown)?.unknown;
  if (unknown) throw new Fault({ ...unknown, message: `the deletions cannot be listed: ${unknown.message}` });
  return { object, deletions: heldDeletionsIn(plans, target) };
}

function isSame(left: Held, right: Held): boolean {
  const essence = ({ object: { metadata }, deletions }: Held): unknown => [
    metadata.uid,
    metadata.generation,
    deletions,
  ];
  return isDeepStrictEqual(essence(left), essence(right));
}
