import { randomUUID } from 'node:crypto';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, readdir, readlink, rm, stat, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';

import type { Package } from './catalog.js';

const ABANDONED_AFTER_MS = 86_400_000;

export function defaultCacheFolder(): string {
  const { XDG_CACHE_HOME: chosen = '' } = process.env;
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return join(isAbsolute(chosen) ? chosen : usual, 'evenkeel', 'programs');
}

/**
 * One package's place in the cache. Each install fills a folder of its own, and only then links `<name>-<version>` to
 * it. So an interrupted install is never seen, and of two at once the first to finish wins, with no lock to go stale.
 * It is linked instead of renamed, because a conda environment cannot be moved.
 */
export class CacheEntry {
  readonly #cache: string;
  readonly #name: string;
  readonly #programs: readonly string[];

  constructor(cache: string, { name, version, programs }: Package) {
    this.#cache = cache;
    this.#name = `${name}-${version}`;
    this.#programs = programs;
  }

  get complete(): boolean {
    return this.#programs.every((program) => isExecutable(this.pathOf(program)));
  }

  pathOf(program: string): string {
    return join(this.#cache, this.#name, 'bin', program);
  }

  /** `fill` creates the folder that it is given, with the programs in its `bin`. */
  async install(fill: (folder: string) => Promise<unknown>): Promise<void> {
    const attempt = `${this.#name}.${randomUUID().slice(0, 8)}`;
    const folder = join(this.#cache, attempt);
    await mkdir(this.#cache, { recursive: true });
    try {
      await fill(folder);
      const missing = this.#programs.find((program) => !isExecutable(join(folder, 'bin', program)));
      if (missing) throw new Error(`it installed no ${missing}`);
      await this.#publish(attempt);
    } finally {
      await this.#removeUnused(attempt);
    }
  }

  async #publish(attempt: string): Promise<void> {
    const link = join(this.#cache, this.#name);
    try {
      await symlink(attempt, link);
    } catch {
      if (this.complete) return;
      // The link exists but its folder is damaged, perhaps by a cache cleaner.
      await rm(link, { recursive: true, force: true });
      await symlink(attempt, link);
    }
  }

  /** Removes this install's folder unless it is the linked one, and old folders that killed processes left. */
  async #removeUnused(ours: string): Promise<void> {
    const published = await readlink(join(this.#cache, this.#name)).catch(() => undefined);
    for (const attempt of await readdir(this.#cache)) {
      if (!attempt.startsWith(`${this.#name}.`) || attempt === published) continue;
      const folder = join(this.#cache, attempt);
      const age = await stat(folder).then(
        ({ mtimeMs }) => Date.now() - mtimeMs,
        () => 0,
      );
      if (attempt === ours || age > ABANDONED_AFTER_MS) await rm(folder, { recursive: true, force: true });
    }
  }
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
