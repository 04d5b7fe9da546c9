import { EventEmitter } from 'node:events';

import { ApiConnection } from '../engine/clients/kubernetes/connection.js';
import { loadKubeConfig } from '../engine/clients/kubernetes/kubeconfig.js';
import { LiveReader } from '../engine/clients/kubernetes/live-reader.js';
import { type WatchEvent, watchEvents } from '../engine/clients/kubernetes/watch.js';
import type { Resource } from '../engine/rules/kubernetes/resource.js';
import type { Side } from './sides.js';

const PATIENCE_MS = 600_000;

/** A stream of events that a measurement can wait on. Polling would load the servers, and blur the time. */
export class Events<Event> {
  readonly #emitter = new EventEmitter().setMaxListeners(0);

  constructor(private readonly what: string) {}

  readonly emit = (event: Event): void => {
    this.#emitter.emit('event', event);
  };

  /** Resolves once `count` further events have matched. */
  next(count: number, matches: (event: Event) => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      let seen = 0;
      const stall = (): void => reject(new Error(`saw only ${seen} of ${count} ${this.what}`));
      const timer = setTimeout(stall, PATIENCE_MS).unref();
      const listener = (event: Event): void => {
        if (!matches(event) || ++seen < count) return;
        this.#emitter.off('event', listener);
        clearTimeout(timer);
        resolve();
      };
      this.#emitter.on('event', listener);
    });
  }
}

/** Watches a kind from now until the stack stops. */
export async function observe({ name, stack }: Side, resource: Resource): Promise<Events<WatchEvent>> {
  const connection = new ApiConnection(loadKubeConfig({ kubeconfig: stack.kubeconfig }));
  const { signal } = stack.workspace;
  const events = new Events<WatchEvent>(`changes to ${resource.plural} by ${name}`);
  let resourceVersion = '';
  for await (const { version } of new LiveReader(connection).rawPages(resource, { name: 'none' }))
    resourceVersion = version;

  const follow = async (): Promise<void> => {
    for (;;) {
      for await (const event of watchEvents(connection, resource, {
        resourceVersion,
        signal,
        seconds: 3600,
        onOpen: () => undefined,
      })) {
        if (event.type === 'ERROR') throw new Error(`the watch of ${resource.plural} fell behind`);
        resourceVersion = event.object.metadata?.resourceVersion ?? resourceVersion;
        events.emit(event);
      }
    }
  };
  void follow().catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  return events;
}
