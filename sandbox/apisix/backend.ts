import type { AdminRequest, Reply } from './messages.js';
import type { Body, Kind, Objects } from './objects.js';

/** What stands behind an admin endpoint, in either mode. */
export interface Backend {
  /** Answers a request under `/apisix/admin/` whose key was right. */
  answer(request: AdminRequest): Reply | Promise<Reply>;
  /** What it has stored, secrets in the clear. */
  readonly stored: Objects;
  /** What it routes by. In standalone mode that can differ from what it has stored. */
  readonly served: Objects;
  readonly ready: boolean;
  get(kind: Kind, id: string): Body | undefined;
  /** Stores an object, or with no body removes it, without any check. */
  edit(kind: Kind, id: string, body?: Body): void;
  restart(): void;
}
