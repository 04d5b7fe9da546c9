import { Settings } from 'evenkeel';
import { FILENAME, FORMAT, NAMESPACE, OFFLINE, plannedCluster, RECURSIVE, show, usageError } from 'evenkeel/engine';

import { ingressSettingsOf } from '../../flags.js';
import { gravestIn, type Verdict } from './report.js';
import { review, type ReviewRequest } from './review.js';
import { markdownView, textView } from './views.js';

export async function runMigrate(
  settings: Settings,
  request: Pick<ReviewRequest, 'classes' | 'configMap' | 'carriedOver'>,
): Promise<Verdict> {
  const isFiles = settings.get(FILENAME) !== undefined;
  // With an unset variable in `-f "$FILES"`, a report on the cluster would pass for one on the files.
  if (!isFiles && settings.isOnCommandLine(FILENAME)) throw usageError('--filename: it names no file');

  const own = settings.program.controllers.filter(({ name }) => name === 'ingress');
  const { reader, notes } = await plannedCluster(isFiles ? forFilesAlone(settings) : settings, own);
  const namespace = isFiles ? undefined : settings.get(NAMESPACE);
  const reviewed = await review(reader, { ...request, isFiles, namespace, settings: ingressSettingsOf(settings) });
  const report = { ...reviewed, notChecked: [...reviewed.notChecked, ...notes] };

  if (settings.get(FORMAT) === 'markdown') process.stdout.write(markdownView(report));
  else show(settings, report, textView);
  return gravestIn(report);
}

/** The settings of `plan --offline` for the same files. No variable is read, since one could turn that flag off. */
function forFilesAlone(settings: Settings): Settings {
  const flags = {
    [FILENAME.name]: settings.get(FILENAME)?.join(),
    [RECURSIVE.name]: String(settings.get(RECURSIVE)),
    [NAMESPACE.name]: settings.get(NAMESPACE),
    [OFFLINE.name]: 'true',
  };
  return new Settings(flags, {}, {}, settings.program);
}
