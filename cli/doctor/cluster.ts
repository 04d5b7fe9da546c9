import type { KubeClient } from '../../engine/clients/kubernetes/client.js';
import { NAMESPACES } from '../../engine/rules/kubernetes/core.js';
import type { ObjectRef } from '../../engine/rules/kubernetes/ref.js';
import { qualifiedName, type Resource } from '../../engine/rules/kubernetes/resource.js';
import type { Check, Controller } from '../../engine/worker/controller.js';
import { CONTROLLERS, LEASE_NAMESPACE } from '../../engine/worker/flags.js';
import type { Settings } from '../../engine/worker/settings.js';
import { loadReconciler, openCluster } from '../cluster.js';
import { check, checkOfError, type Finding } from './check.js';
import { checkRights } from './rights.js';

export interface ControllerChecks {
  controller: Controller;
  isInstalled: boolean;
  checks: Check[];
}

/** If the cluster does not answer, this reports only that and skips the controllers' checks. */
export async function checkKubernetes(
  settings: Settings,
  controllers: Controller[],
  account: ObjectRef | undefined,
): Promise<{ connection: Check; controllers: ControllerChecks[] }> {
  try {
    const kube = openCluster(settings);
    await kube.serves(NAMESPACES);
    return {
      connection: { name: 'connection', result: 'ok', message: kube.connection.server },
      controllers: await Promise.all(
        controllers.map((controller) => checkController(settings, controller, kube, account)),
      ),
    };
  } catch (error) {
    const failed = checkOfError('connection', error, 'failed');
    return {
      connection: { ...failed, fix: failed.fix ?? 'Check that kubectl works with the same kubeconfig.' },
      controllers: [],
    };
  }
}

async function checkController(
  settings: Settings,
  controller: Controller,
  kube: KubeClient,
  account: ObjectRef | undefined,
): Promise<ControllerChecks> {
  const missing = await missingAmong(
    controller.kinds.flatMap(({ resource, optional }) => (optional ? [] : resource)),
    kube,
  );
  if (missing.length > 0) {
    const isRequired = settings.get(CONTROLLERS) !== undefined;
    const crds: Check = {
      name: 'CRDs',
      result: isRequired ? 'failed' : 'warning',
      message: `the cluster does not serve ${missing.join(' or ')}, so this controller is idle`,
      fix: 'Install the CRDs, or leave the controller out of --controllers.',
    };
    return { controller, isInstalled: false, checks: [crds] };
  }

  const diagnose = async (): Promise<Check[]> =>
    (await (await loadReconciler({ controller }, settings)).diagnose?.(kube)) ?? [];
  const checks = await Promise.all([
    check('CRDs', () => checkRelated(controller, kube)),
    check('RBAC', () => checkRights(controller, kube.connection, account, settings.get(LEASE_NAMESPACE))),
    diagnose().catch((error: unknown) => checkOfError('its own checks', error, 'unknown')),
  ]);
  return { controller, isInstalled: true, checks: checks.flat() };
}

async function checkRelated({ related }: Controller, kube: KubeClient): Promise<Finding> {
  const missing = await missingAmong(related, kube);
  if (missing.length === 0) return { result: 'ok', message: 'installed' };
  return {
    result: 'warning',
    message: `the cluster does not serve ${missing.join(' or ')}`,
    fix: 'Install those CRDs if your objects use them.',
  };
}

/** The kinds that are served in none of their versions. */
async function missingAmong(resources: Resource[], kube: KubeClient): Promise<string[]> {
  const served = await Promise.all(resources.map((resource) => kube.serves(resource)));
  const present = new Set(resources.filter((_resource, index) => served[index]).map(qualifiedName));
  return [...new Set(resources.map(qualifiedName))].filter((name) => !present.has(name));
}
