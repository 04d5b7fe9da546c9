import { retryOnConflict } from '../../engine/clients/kubernetes/client.js';
import { PAUSED, PAUSED_UNTIL } from '../../engine/rules/pause.js';
import { isDeleting, type KubeObject } from '../../engine/rules/kubernetes/object.js';
import { metadataOf } from '../../engine/rules/kubernetes/resource.js';
import type { Settings } from '../../engine/worker/settings.js';
import { findSubject, type Subject } from '../cluster.js';
import { nameOf, requireObject } from '../object-name.js';
import { show } from '../output.js';
import { warn } from '../terminal.js';
import { timestamp } from '../views/common.js';

export async function pause(
  settings: Settings,
  words: string[],
  { reason, forMs }: { reason: string; forMs: number | undefined },
): Promise<void> {
  const subject = await findSubject(settings, words);
  const { kind, target } = subject;
  // Rounded up, so that a pause is never shorter than was asked.
  const until =
    forMs === undefined ? undefined : timestamp(new Date(Math.ceil((Date.now() + forMs) / 1000) * 1000).toISOString());
  const before = await annotate(subject, { [PAUSED]: reason, [PAUSED_UNTIL]: until ?? null });

  show(settings, { object: target, paused: true, reason, until }, () => [
    `${nameOf(target)} paused until ${until ?? `"evenkeel resume ${nameOf(target)}"`}`,
  ]);
  const earlier = before.metadata.annotations?.[PAUSED];
  if (earlier !== undefined && earlier !== reason) warn(`this replaces an earlier pause: ${earlier}`);
  if (isDeleting(before)) warn('it is being deleted, and the pause holds that up');
  if (kind.pauseWarning) warn(kind.pauseWarning);
}

export async function resume(settings: Settings, words: string[]): Promise<void> {
  const subject = await findSubject(settings, words);
  const before = await annotate(subject, { [PAUSED]: null, [PAUSED_UNTIL]: null });
  const wasPaused = before.metadata.annotations?.[PAUSED] !== undefined;
  show(settings, { object: subject.target, paused: false, wasPaused }, ({ object }) => [
    `${nameOf(object)} ${wasPaused ? 'resumed' : 'was not paused'}`,
  ]);
}

/** Returns the object as it was. */
function annotate({ kube, kind, target }: Subject, annotations: Record<string, string | null>): Promise<KubeObject> {
  return retryOnConflict(async () => {
    const object = await requireObject(kind, target, kube);
    const differs = Object.entries(annotations).some(
      ([key, value]) => (object.metadata.annotations?.[key] ?? null) !== value,
    );
    if (differs) await kube.patchMetadata(metadataOf(kind.resource), object, { annotations });
    return object;
  });
}
