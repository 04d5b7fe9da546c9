import type { Registry } from 'prom-client';

import { quote } from '../../util/text.js';
import type { KubeReader } from '../clients/kubernetes/reader.js';
import { withBatches } from '../rules/batch.js';
import { Fault } from '../rules/fault.js';
import type { Target } from '../rules/kubernetes/ref.js';
import { SWEEP_KIND } from '../rules/run.js';
import type { Controller, Reconciler } from './controller.js';
import { CONTROLLERS } from './flags.js';
import type { Settings } from './settings.js';

export interface LoadedController {
  controller: Controller;
  reconciler: Reconciler;
}

/** Returns the controllers that `--controllers` names, or all of them. */
export function selectControllers(settings: Settings): Controller[] {
  const known = settings.program.controllers;
  const names = settings.get(CONTROLLERS);
  const unknown = names?.find((name) => !known.some((controller) => controller.name === name));
  if (unknown !== undefined) {
    const choices = known.map(({ name }) => name).join(', ');
    throw new Fault({ reason: 'InvalidSetting', message: `--controllers: ${quote(unknown)} is not one of ${choices}` });
  }
  return known.filter(({ name }) => names?.includes(name) ?? true);
}

export function loadControllers(
  controllers: Controller[],
  settings: Settings,
  metrics: Registry,
): Promise<LoadedController[]> {
  return Promise.all(
    controllers.map(async (controller) => ({ controller, reconciler: await controller.load(settings, metrics) })),
  );
}

export async function isInstalled({ kinds }: Controller, reader: KubeReader): Promise<boolean> {
  const required = kinds.filter(({ optional }) => !optional);
  const served = await Promise.all(required.map(({ resource }) => reader.serves(resource)));
  return served.every(Boolean);
}

export function kindsOf({ kinds }: Controller): string[] {
  return kinds.map(({ resource }) => resource.kind);
}

export function controllerNameOf(known: readonly Controller[], { kind, name }: Target): string {
  if (kind === SWEEP_KIND) return name;
  return known.find((controller) => withBatches(kindsOf(controller)).includes(kind))?.name ?? 'unknown';
}
