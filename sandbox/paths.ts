import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A file of this package, whether this module runs from its source or from `dist/`. */
export function packagePath(...segments: string[]): string {
  const parent = dirname(dirname(fileURLToPath(import.meta.url)));
  return join(existsSync(join(parent, 'package.json')) ? parent : dirname(parent), ...segments);
}
