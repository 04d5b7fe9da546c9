import { delimiter, join, resolve } from 'node:path';

import { z } from 'zod';

import { describeExit, lastLines, run } from '../child.js';
import { messageOf } from '../wait.js';
import { CacheEntry, defaultCacheFolder, isExecutable } from './cache.js';
import { CATALOG, type Package } from './catalog.js';
import { downloadProgram } from './download.js';

export interface EnsureOptions {
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
  /** Where to look for the programs and their installers. @default PATH */
  searchPath?: string;
  /** @default evenkeel/programs in the user's cache folder */
  cache?: string;
  /** @default CATALOG */
  catalog?: readonly Package[];
}

interface Source {
  name: string;
  fill: (folder: string) => Promise<void>;
}

const CONDA_CLIENTS = ['micromamba', 'mamba', 'conda'];

/** The path of each program: on `PATH`, else in the cache, where it is installed if need be. */
export async function ensurePrograms<Name extends string>(
  names: readonly Name[],
  options: EnsureOptions = {},
): Promise<Record<Name, string>> {
  if (process.platform === 'win32') throw new Error('the sandbox needs Linux or macOS: on Windows, run it in WSL');
  const { catalog = CATALOG, cache = defaultCacheFolder() } = options;
  const paths = new Map<string, string | undefined>(names.map((name) => [name, findProgram(name, options)]));
  const problems: string[] = [];

  for (const wanted of catalog) {
    const missing = names.filter((name) => !paths.get(name) && wanted.programs.includes(name));
    if (missing.length === 0) continue;
    const entry = new CacheEntry(cache, wanted);
    const failures = entry.complete ? undefined : await install(wanted, entry, options);
    if (failures) problems.push(howToInstall(missing, wanted, failures));
    for (const name of missing) paths.set(name, entry.pathOf(name));
  }

  for (const [name, path] of paths) if (!path) problems.push(`${name} is not on PATH: install it.`);
  if (problems.length > 0) throw new Error(problems.join('\n'));
  return z.record(z.literal(names), z.string()).parse(Object.fromEntries(paths));
}

function findProgram(name: string, { searchPath = process.env.PATH ?? '' }: EnsureOptions): string | undefined {
  const folders = searchPath.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

/** Tries each source in turn. If none works, returns why. */
async function install(wanted: Package, entry: CacheEntry, options: EnsureOptions): Promise<string[] | undefined> {
  const conda = condaSources(wanted, options);
  const release = releaseSource(wanted, options);
  const failures = conda.length > 0 ? [] : [`conda-forge: none of ${CONDA_CLIENTS.join(', ')} is on PATH`];
  for (const { name, fill } of release ? [...conda, release] : conda) {
    options.onProgress?.(`Installing ${wanted.programs.join(' and ')} ${wanted.version} from ${name}`);
    try {
      await entry.install(fill);
      return undefined;
    } catch (error) {
      options.signal?.throwIfAborted();
      failures.push(`${name}: ${messageOf(error)}`);
    }
  }
  return failures;
}

function condaSources({ name, version }: Package, options: EnsureOptions): Source[] {
  return CONDA_CLIENTS.flatMap((client) => {
    const file = findProgram(client, options);
    if (!file) return [];
    const fill = async (folder: string): Promise<void> => {
      const args = [
        'create',
        '--yes',
        '--quiet',
        '--prefix',
        folder,
        '--override-channels',
        '--channel',
        'conda-forge',
      ];
      const result = await run({ file, args: [...args, `${name}==${version}`], env: process.env }, options);
      if (result.code !== 0)
        throw new Error(`it ${describeExit(result)}: ${lastLines(result.stderr || result.stdout, 4)}`);
    };
    return [{ name: `conda-forge with ${client}`, fill }];
  });
}

function releaseSource({ programs, version, release }: Package, { signal }: EnsureOptions): Source | undefined {
  const platform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };
  const downloads = programs.flatMap((program) => {
    const download = release?.({ ...platform, program, version });
    return download ? [{ program, download }] : [];
  });
  if (downloads.length < programs.length) return undefined;
  const fill = async (folder: string): Promise<void> => {
    for (const { program, download } of downloads)
      await downloadProgram(download, join(folder, 'bin', program), signal);
  };
  return { name: "its maker's release", fill };
}

function howToInstall(programs: readonly string[], { name, version, website }: Package, failures: string[]): string {
  return [
    `cannot install ${programs.join(' and ')}. Put version ${version} on PATH, from ${website} or conda-forge's ${name}.`,
    ...failures.map((failure) => `  ${failure.replaceAll('\n', '\n    ')}`),
  ].join('\n');
}
