import { ApiConnection } from '../clients/kubernetes/connection.js';
import { loadKubeConfig } from '../clients/kubernetes/kubeconfig.js';
import { CONTEXT, KUBECONFIG, WATCH_NAMESPACES } from './flags.js';
import type { Settings } from './settings.js';

/** Loads the kubeconfig, and throws if it is bad. It sends no request. */
export function connectToKubernetes(settings: Settings): ApiConnection {
  const config = loadKubeConfig({ kubeconfig: settings.get(KUBECONFIG), context: settings.get(CONTEXT) });
  return new ApiConnection(config, process.env, settings.get(WATCH_NAMESPACES));
}
