import type { ObjectRef } from '../../engine/rules/kubernetes/ref.js';
import type { Check } from '../../engine/worker/controller.js';
import { selectControllers } from '../../engine/worker/installation.js';
import type { Settings } from '../../engine/worker/settings.js';
import { openCluster } from '../cluster.js';
import { check } from '../doctor/check.js';
import { checkKubernetes } from '../doctor/cluster.js';
import { checkSweep, checkTemporal } from '../doctor/temporal.js';
import { show } from '../output.js';
import { otherCluster } from '../temporal.js';
import { type DoctorReport, doctorView } from '../views/doctor.js';

export async function doctor(settings: Settings, account: ObjectRef | undefined): Promise<void> {
  const [cluster, { runs, ...temporal }] = await Promise.all([
    checkKubernetes(settings, selectControllers(settings), account),
    checkTemporal(settings),
  ]);
  const mismatch =
    runs && cluster.connection.result === 'ok' && (await otherCluster(openCluster(settings), runs, settings));
  if (mismatch) temporal.checks.push({ name: 'cluster', result: 'failed', ...mismatch });
  const ofControllers = await Promise.all(
    cluster.controllers.map(async ({ controller: { name }, isInstalled, checks }) => {
      const sweep = runs && isInstalled ? [await check('sweep', () => checkSweep(runs, name, settings))] : [];
      return inArea(name, [...checks, ...sweep]);
    }),
  );
  const checks = [
    ...inArea('kubernetes', [cluster.connection]),
    ...inArea('temporal', temporal.checks),
    ...ofControllers.flat(),
  ];
  const ok = checks.every(({ result }) => result !== 'failed');
  show(settings, { ok, checks }, doctorView);
  if (!ok) process.exitCode = 1;
}

function inArea(area: string, checks: Check[]): DoctorReport['checks'] {
  return checks.map(({ name, result, message, fix }) => ({ area, name, result, message, fix }));
}
