import { z } from 'zod';

import type { Resource } from '../../rules/kubernetes/resource.js';
import { asNoAnswer } from '../http.js';
import type { ApiConnection } from './connection.js';
import { unreachable } from './errors.js';
import { selectorsOf } from './live-reader.js';
import { acceptFor, resourcePath } from './paths.js';
import type { ListOptions } from './reader.js';

const eventSchema = z.object({
  type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']),
  object: z.looseObject({ metadata: z.looseObject({ resourceVersion: z.string().optional() }).optional() }),
});

export type WatchEvent = z.infer<typeof eventSchema>;

export interface WatchOptions extends ListOptions {
  resourceVersion: string;
  signal: AbortSignal;
  /** The server has accepted the watch. */
  onOpen: () => void;
  /** How long the server should keep it open. @default 40 to 50 */
  seconds?: number;
}

/**
 * One watch request. The server ends it after under a minute, so a connection that is still open shortly after that
 * has gone silent, and fails. An `ERROR` event means that the version can no longer be continued from.
 */
export async function* watchEvents(
  connection: ApiConnection,
  resource: Resource,
  options: WatchOptions,
): AsyncIterable<WatchEvent> {
  const { resourceVersion, signal, seconds = 40 + Math.floor(Math.random() * 10) } = options;
  const stream = await connection.stream({
    action: { verb: 'watch', resource, namespace: options.namespace },
    method: 'GET',
    path: resourcePath(resource, { namespace: options.namespace }),
    query: {
      ...selectorsOf(options),
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion,
      timeoutSeconds: String(seconds),
    },
    accept: acceptFor(resource, 'object'),
    signal,
    timeoutMs: seconds * 1100,
  });
  options.onOpen();

  let unfinished = '';
  try {
    for await (const chunk of stream.setEncoding('utf8')) {
      const lines = String(chunk).split('\n');
      lines[0] = unfinished + (lines[0] ?? '');
      unfinished = lines.pop() ?? '';
      for (const line of lines) if (line) yield eventSchema.parse(JSON.parse(line));
    }
  } catch (error) {
    throw unreachable(connection.server, asNoAnswer(error));
  } finally {
    stream.destroy();
  }
}
