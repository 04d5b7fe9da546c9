import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { packagePath } from '../../sandbox/paths.js';

/** A mistake that the product could plausibly have, to show that the checks would notice it. */
export interface Breakage {
  name: string;
  /** Under `dist/`. */
  file: string;
  from: RegExp;
  to: string;
  /** A run that meets it. */
  seed: number;
  faults: string[];
  /** What that run must report. Any other failure does not count. */
  shows: RegExp;
}

export const BREAKAGES: Breakage[] = [
  {
    name: 'wake-dropped',
    file: 'watcher/engine/wake-queue.js',
    from: /this\.#restore\(slot, work\);/,
    to: '',
    seed: 8,
    faults: ['temporal-restarted'],
    shows: /: wanted .*, found /,
  },
  {
    name: 'precondition-skipped',
    file: 'clients/kubernetes/client.js',
    from: /, resourceVersion: object\.metadata\.resourceVersion/,
    to: '',
    seed: 1,
    faults: ['api-write-raced'],
    shows: /lost another controller's finalizer/,
  },
  {
    name: 'finalizer-removed-early',
    file: 'rules/external-secrets/goal.js',
    from: /kind: 'clear'/,
    to: "kind: 'release'",
    seed: 18,
    faults: [],
    shows: /it let ClusterExternalSecret\S+ go before/,
  },
  {
    name: 'invalid-selector-prunes',
    file: 'rules/external-secrets/selection.js',
    from: /return refused\(.*\);/,
    to: 'continue;',
    seed: 24,
    faults: [],
    shows: /wanted all along/,
  },
  {
    name: 'weak-route-published',
    file: 'rules/gateway/decide.js',
    from: /intent\.routes\.isPublishable/,
    to: 'true',
    seed: 37,
    faults: [],
    shows: /which no version asked for/,
  },
  {
    name: 'secret-in-history',
    file: 'activities/external-secrets/parent.js',
    from: /const fanOut = \{ name,/,
    to: 'const fanOut = { name, parent,',
    seed: 8,
    faults: [],
    shows: /a secret is in Temporal's database/,
  },
];

/** Gives `use` the entry script of a scratch copy of the build, with one mistake put in. */
export async function withBreakage<T>({ name, file, from, to }: Breakage, use: (main: string) => Promise<T>) {
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-broken-'));
  try {
    cpSync(packagePath('dist'), join(folder, 'dist'), { recursive: true });
    for (const shared of ['package.json', 'node_modules']) symlinkSync(packagePath(shared), join(folder, shared));
    const path = join(folder, 'dist', file);
    const source = readFileSync(path, 'utf8');
    if (!from.test(source)) throw new Error(`the breakage ${name} no longer fits: dist/${file} has no ${from}`);
    writeFileSync(path, source.replace(from, to));
    return await use(join(folder, 'dist', 'cli', 'main.js'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
