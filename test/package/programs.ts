import { cpSync, existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

import { output } from '../../sandbox/child.js';
import { packagePath } from '../../sandbox/paths.js';
import { CacheEntry, defaultCacheFolder } from '../../sandbox/programs/cache.js';
import { ensurePrograms } from '../../sandbox/programs/ensure.js';

/** Installs everything once, before the test files run side by side. */
export default async function setup() {
  await ensurePrograms(['helm', 'actionlint', 'docker-compose', 'promtool'], { onProgress: console.log });
  await imageNode();
}

/** The folder that holds `node` and `npm` in the version that the Dockerfile names. */
export async function imageNode() {
  const [, version] = /^FROM node:([\d.]+)/m.exec(readFileSync(packagePath('Dockerfile'), 'utf8')) ?? [];
  const entry = new CacheEntry(defaultCacheFolder(), { name: 'nodejs', version, programs: ['node'], website: '' });
  if (!entry.complete) {
    const create = 'micromamba create --yes --quiet --override-channels --channel conda-forge';
    await entry.install((folder) => sh(packagePath(), `${create} --prefix '${folder}' nodejs==${version}`));
  }
  return dirname(entry.pathOf('node'));
}

export function withFirstOnPath(folder: string) {
  return { PATH: [folder, process.env.PATH].join(delimiter) };
}

/** Runs a command that must succeed, with the user's environment less what `npm run` added for this checkout. */
export function sh(cwd: string, command: string, env: NodeJS.ProcessEnv = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_ENV)/.test(name),
  );
  const whole = { ...Object.fromEntries(inherited), ...env };
  const PATH = whole.PATH?.split(delimiter).filter((folder) => !folder.endsWith(join('node_modules', '.bin')));
  return output({ file: 'sh', args: ['-c', command], cwd, env: { ...whole, PATH: PATH?.join(delimiter) } });
}

/** Copies the files that a commit of this checkout would hold. */
export async function copyCheckout(target: string, isWanted: (file: string) => boolean = () => true) {
  const files = await sh(packagePath(), 'git ls-files -z --cached --others --exclude-standard');
  for (const file of files.split('\0')) {
    if (file && isWanted(file) && existsSync(packagePath(file))) cpSync(packagePath(file), join(target, file));
  }
}
