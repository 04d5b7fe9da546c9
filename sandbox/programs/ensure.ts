import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

import { z } from 'zod';

/** The path of each program. */
export function ensurePrograms<Name extends string>(
  names: readonly Name[],
  { signal }: { signal?: AbortSignal } = {},
): Promise<Record<Name, string>> {
  signal?.throwIfAborted();
  const paths = names.map((name) => {
    const path = process.env.PATH?.split(delimiter)
      .map((folder) => resolve(folder, name))
      .find(existsSync);
    if (!path) throw new Error(`${name} is not on PATH`);
    return [name, path];
  });
  return Promise.resolve(z.record(z.literal(names), z.string()).parse(Object.fromEntries(paths)));
}
