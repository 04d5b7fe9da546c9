import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';

import { output } from '../child.js';
import { messageOf } from '../wait.js';
import type { Download } from './catalog.js';

/** Puts a released program at `target`. Nothing is unpacked or made executable before its checksum has matched. */
export async function downloadProgram(download: Download, target: string, signal?: AbortSignal): Promise<void> {
  const { url, checksumsUrl, member } = download;
  const checksums = await fetching(checksumsUrl, signal, (response) => response.text());
  const published = checksumOf(posix.basename(url), checksums);
  if (!published) throw new Error(`${checksumsUrl} lists no SHA-256 sum for ${posix.basename(url)}`);

  const scratch = `${target}.download`;
  const file = join(scratch, posix.basename(url));
  await mkdir(scratch, { recursive: true });
  await fetching(url, signal, ({ body }) => pipeline(body ?? [], createWriteStream(file)));
  const actual = await sha256(file);
  if (actual !== published) throw new Error(`${url} has the SHA-256 sum ${actual}, but ${published} is published`);

  if (member)
    await output({ file: 'tar', args: ['-xzf', file, member], env: process.env, cwd: dirname(file) }, { signal });
  await rename(member ? join(scratch, member) : file, target);
  await chmod(target, 0o755);
  await rm(scratch, { recursive: true });
}

function checksumOf(fileName: string, checksums: string): string | undefined {
  const lines = [...checksums.matchAll(/^([\da-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gim)];
  const line = lines.find(([, , name]) =>
    name === undefined ? lines.length === 1 : posix.basename(name) === fileName,
  );
  return line?.[1]?.toLowerCase();
}

async function sha256(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

async function fetching<T>(
  url: string,
  signal: AbortSignal | undefined,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  try {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await read(response);
  } catch (error) {
    // The message of `fetch` is only ever "fetch failed".
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new Error(`cannot download ${url}: ${messageOf(cause)}`, { cause: error });
  }
}
