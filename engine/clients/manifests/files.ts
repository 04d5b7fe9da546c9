import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';

import { isObject, ownValue } from '../../../util/json.js';
import { compareText } from '../../../util/text.js';
import { Fault } from '../../rules/fault.js';
import { inMebibytes, LIMITS } from '../../rules/manifests/limits.js';
import type { SourceFile } from '../../rules/manifests/parse.js';
import { invalidInput } from '../../rules/manifests/place.js';

const STDIN = '-';
const MANIFEST_FILE = /\.(?:yaml|yml|json)$/;

const CAUSES: Record<string, string> = { ENOENT: 'no such file or directory', EACCES: 'permission denied' };

/** Reads files, directories and `-` as `kubectl -f` does. It stops at the size limit, also in an endless stream. */
export async function readSourceFiles(
  paths: readonly string[],
  { recursive = false, mayBeEmpty = false } = {},
): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  let room = LIMITS.bytes;
  for (const given of new Set(paths)) {
    for (const path of given === STDIN ? [given] : await explaining(given, filesAt(given, recursive, mayBeEmpty))) {
      const name = path === STDIN ? 'standard input' : path;
      const bytes = await explaining(name, readUpTo(path === STDIN ? process.stdin : createReadStream(path), room));
      if (!bytes) throw invalidInput(`${name}: the manifests exceed the limit of ${inMebibytes(LIMITS.bytes)}`);
      room -= bytes.length;
      files.push({ name, bytes });
    }
  }
  return files;
}

async function filesAt(path: string, recursive: boolean, mayBeEmpty: boolean): Promise<string[]> {
  if (/^https?:\/\//.test(path)) throw invalidInput('-f takes no URL: download it, or pipe it to -f -');
  if (!(await stat(path)).isDirectory()) return [path];
  const files = await filesIn(path, recursive);
  if (files.length > 0 || mayBeEmpty) return files;
  throw invalidInput(`${path}: no .yaml, .yml or .json file here${recursive ? '' : '; -R reads subdirectories too'}`);
}

/** A link to a directory is not followed, so there are no cycles. */
async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const found = await Promise.all(
    entries
      .sort((left, right) => compareText(left.name, right.name))
      .map(async (entry) => {
        const path = join(folder, entry.name);
        if (entry.isDirectory()) return recursive ? filesIn(path, recursive) : [];
        return MANIFEST_FILE.test(entry.name) ? [path] : [];
      }),
  );
  return found.flat();
}

async function readUpTo(stream: AsyncIterable<Buffer>, most: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > most) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function explaining<T>(name: string, reading: Promise<T>): Promise<T> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof Fault || !isObject(error) || typeof error.code !== 'string') throw error;
    throw invalidInput(`cannot read ${name}: ${ownValue(CAUSES, error.code) ?? error.code}`);
  }
}
