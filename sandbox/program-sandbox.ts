import { resolve } from 'node:path';

import { z } from 'zod';

import { type AdminClient, type Manifest, manifestSchema } from './admin-client.js';
import { type Finished, output } from './child.js';
import { runEvenkeel, startEvenkeel } from './evenkeel.js';
import { renderKubeconfig } from './kubeconfig.js';
import { type Stack, startStack } from './stack.js';

export interface SandboxOptions {
  /** The compiled script that calls `createProgram`. */
  program: string;
  /** Folders of CRDs to install. */
  crds?: string[];
}

/** A real API server and Temporal on loopback. No pod runs there, and the user's own kubeconfig is never read. */
export interface Sandbox {
  /** Reads and writes plain objects, as an administrator. An object is named as `Kind/namespace/name`. */
  cluster: Pick<AdminClient, 'apply' | 'create' | 'delete' | 'get' | 'list' | 'patch' | 'status'>;
  /** Returns what kubectl printed, and throws if it fails. */
  kubectl: (...args: string[]) => Promise<string>;
  /** Runs one command of the program to its end, as an administrator. */
  command: (...args: string[]) => Promise<Finished>;
  /** Starts the program's `run` with only the rights that its `rbac` prints, and waits until it is ready. */
  start: (
    ...args: string[]
  ) => Promise<{ log: () => string; metrics: () => Promise<string>; stop: () => Promise<unknown> }>;
  /** Ends every process, and removes every file. */
  stop: () => Promise<void>;
}

export async function startSandbox({ program, crds = [] }: SandboxOptions): Promise<Sandbox> {
  const stack = await startStack({ crds: crds.map((folder) => resolve(folder)), lowCpu: true });
  return sandboxOn(stack, resolve(program));
}

export function sandboxOn(stack: Stack, main: string): Sandbox {
  const run = (file: string, args: string[]): Promise<string> =>
    output({ file, args, env: { ...stack.workspace.env, ...stack.env } });
  return {
    cluster: stack.cluster,
    kubectl: (...args) => run(stack.programs.kubectl, args),
    command: (...args) => runEvenkeel(stack, args, { main, cwd: process.cwd() }),
    async start(...args) {
      const role = manifestSchema.parse(JSON.parse(await run(process.execPath, [main, 'rbac'])));
      return startEvenkeel(stack, { main, args, env: { KUBECONFIG: await kubeconfigFor(stack, role) } });
    },
    stop: stack.stop,
  };
}

async function kubeconfigFor({ cluster, credentials, workspace }: Stack, role: Manifest): Promise<string> {
  const [apiGroup, namespace, name = 'program'] = ['rbac.authorization.k8s.io', 'default', role.metadata.name];
  await cluster.apply(role);
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } });
  await cluster.apply({
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup, kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', namespace, name }],
  });
  const answer = await cluster.request('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
    spec: {},
  });
  const { token } = z.object({ status: z.object({ token: z.string() }) }).parse(answer).status;
  return workspace.write(`${name}.kubeconfig`, renderKubeconfig({ ...credentials, token }));
}
