import { DEMOS } from '../../sandbox/demos/index.js';
import type { Stack } from '../../sandbox/stack.js';
import { waitFor } from '../../sandbox/wait.js';

export const DEMO_CRDS = DEMOS.flatMap(({ crds }) => crds);

/** Every controller's example with its stand-ins, for an Evenkeel that the caller starts with `args` and `env`. */
export async function startDemos(stack: Stack) {
  const demos = await Promise.all(DEMOS.map((demo) => demo.start(stack)));
  return {
    args: demos.flatMap(({ args = [] }) => args),
    env: Object.assign({}, ...demos.map(({ env }) => env)) as Record<string, string>,
    async converge() {
      for (const { examples } of demos) {
        if (typeof examples === 'function') await examples();
        else for (const manifest of examples) await stack.cluster.apply(manifest);
      }
      for (const demo of demos) await waitFor('an example', () => demo.check(), { intervalMs: 250 });
    },
    stop: () => Promise.all(demos.map((demo) => demo.stop?.())),
  };
}
